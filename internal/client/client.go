// Package client is how Sibyl's commands connect to a server, Sibyl or Cassandra, through gocql:
// login, TLS, errors that name the remedy, and values as the protocol's bytes.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	// DefaultConnectTimeout bounds dialling, and each step of the handshake.
	DefaultConnectTimeout = 5 * time.Second
	// protocolVersion is the one that every supported engine speaks.
	protocolVersion = 4
)

// Config says how to connect to any node of a cluster.
type Config struct {
	Username, Password string
	TLS                TLS
	// ConnectTimeout defaults to DefaultConnectTimeout.
	ConnectTimeout time.Duration
	// RequestTimeout is how long to wait for an answer. At 0, only a request's context limits that.
	RequestTimeout time.Duration
}

// Connector opens sessions. Their connections close when the context that opened them ends.
type Connector struct {
	config Config
	tls    *tls.Config
}

// Tuning changes the driver's settings before a session opens.
type Tuning func(*gocql.ClusterConfig)

// New checks a Config and reads its files.
func New(config Config) (*Connector, error) {
	if config.Username == "" && config.Password != "" {
		return nil, errors.New("a password needs a user name too")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, DefaultConnectTimeout)
	secure, err := config.TLS.load()
	if err != nil {
		return nil, err
	}
	return &Connector{config, secure}, nil
}

// UsesTLS reports whether connections are encrypted.
func (c *Connector) UsesTLS() bool { return c.tls != nil }

// Node opens a session whose every connection goes to host:port, whatever the node advertises.
// That pins queries of per-node tables, and works through a forwarded port.
func (c *Connector) Node(ctx context.Context, address string, tunings ...Tuning) (*gocql.Session, error) {
	// The driver wants a host to start from, but only the route dials.
	cluster := gocql.NewCluster("127.0.0.1")
	cluster.DisableInitialHostLookup, cluster.NumConns = true, 1
	cluster.Metadata.CacheMode = gocql.Disabled
	cluster.Events.DisableNodeStatusEvents, cluster.Events.DisableTopologyEvents, cluster.Events.DisableSchemaEvents = true, true, true
	return c.open(cluster, &route{Connector: c, ctx: ctx, pinned: address}, tunings)
}

// Cluster opens a session with every node that the hosts know of, and sends each request to a replica where it can.
// The port is for the hosts that name none.
func (c *Connector) Cluster(ctx context.Context, hosts []string, port int, tunings ...Tuning) (*gocql.Session, error) {
	cluster := gocql.NewCluster(hosts...)
	cluster.Port = port
	cluster.Metadata.CacheMode = gocql.KeyspaceOnly
	cluster.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(gocql.RoundRobinHostPolicy())
	return c.open(cluster, &route{Connector: c, ctx: ctx}, tunings)
}

func (c *Connector) open(cluster *gocql.ClusterConfig, route *route, tunings []Tuning) (session *gocql.Session, err error) {
	cluster.HostDialer, cluster.ConnectObserver = route, route
	// Rows changes the description of a page, which must therefore not be the prepared statement's shared one.
	cluster.DisableSkipMetadata = true
	cluster.ProtoVersion, cluster.Consistency = protocolVersion, gocql.LocalOne
	cluster.ConnectTimeout, cluster.Timeout = c.config.ConnectTimeout, c.config.RequestTimeout
	if c.config.Username != "" {
		cluster.Authenticator = gocql.PasswordAuthenticator{Username: c.config.Username, Password: c.config.Password}
	}
	if cluster.RegisteredTypes, err = DriverTypes(); err != nil {
		return nil, err
	}
	for _, tune := range tunings {
		tune(cluster)
	}
	if session, err = cluster.CreateSession(); err != nil {
		if cause := route.failure.Load(); cause != nil {
			err = *cause
		}
		return nil, c.explain(err)
	}
	return session, nil
}

// explain adds the likely remedy to a failure to connect.
func (c *Connector) explain(err error) error {
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok {
		if refusal.Code() != gocql.ErrCodeCredentials {
			return err
		}
		// The server's own words are left out: an authenticator may repeat what it was sent.
		return fmt.Errorf("the server refused the login of %q; check the user name and password", c.config.Username)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; give the CA file that signed the server's certificate, and the name that is in it", err)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return failure.Err
	}
	switch text := err.Error(); {
	case strings.Contains(text, "authentication required"):
		return errors.New("the server requires a login; give a user name and password")
	case strings.Contains(text, "remote error: tls"):
		return fmt.Errorf("%w; the server may require a client certificate that it trusts", err)
	case c.tls != nil && (isHangUp(err) || errors.As(err, new(tls.RecordHeaderError)) || errors.Is(err, context.DeadlineExceeded)):
		return fmt.Errorf("%w; check that the port uses TLS, and whether it requires a client certificate", err)
	case c.tls == nil && strings.Contains(text, "unsupported protocol version"):
		// The driver puts this in the place of any protocol error, such as Sibyl's that asks for TLS.
		return errors.New("the server refused to talk; it requires TLS, which --ssl turns on, or is older than Cassandra 3.0")
	case c.tls == nil:
		return fmt.Errorf("%w; check that this is the CQL port of Sibyl or of Cassandra 3.0 or later, and whether it requires TLS", err)
	}
	return err
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// route dials for the driver, and keeps the first failure, which the driver passes on only as text.
type route struct {
	*Connector
	ctx context.Context
	// pinned, if set, is dialled in place of any host.
	pinned  string
	failure atomic.Pointer[error]
}

func (r *route) DialHost(_ context.Context, host *gocql.HostInfo) (*gocql.DialedHost, error) {
	plain := &net.Dialer{Timeout: r.config.ConnectTimeout}
	dial := plain.DialContext
	if r.tls != nil {
		// The certificate must have the name that the user gave, not the address that it resolved to.
		name, _, err := net.SplitHostPort(cmp.Or(r.pinned, host.HostnameAndPort()))
		if err != nil {
			return nil, err
		}
		config := r.tls.Clone()
		config.ServerName = cmp.Or(config.ServerName, name)
		dial = (&tls.Dialer{NetDialer: plain, Config: config}).DialContext
	}
	conn, err := dial(r.ctx, "tcp", cmp.Or(r.pinned, host.ConnectAddressAndPort()))
	if err != nil {
		return nil, err
	}
	// The driver's handshake takes no context, so this is what interrupts it.
	context.AfterFunc(r.ctx, func() { conn.Close() })
	// Waiting to share a write pays only under load, and TLS cannot share one.
	return &gocql.DialedHost{Conn: conn, DisableCoalesce: r.pinned != "" || r.tls != nil}, nil
}

func (r *route) ObserveConnect(attempt gocql.ObservedConnect) {
	if attempt.Err != nil {
		r.failure.CompareAndSwap(nil, &attempt.Err)
	}
}
