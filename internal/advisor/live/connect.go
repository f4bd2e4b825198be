package live

import (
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
	connectTimeout = 5 * time.Second
	// requestTimeout outlasts Cassandra's own for range reads, so that its error is the one that is seen.
	requestTimeout = 15 * time.Second
	// protocolVersion is the one that every supported engine speaks.
	protocolVersion = 4
)

// connector holds what it takes to connect to any node.
type connector struct {
	username, password string
	tls                *tls.Config
}

// connect opens a session whose every connection goes to address, whatever the node advertises.
// That pins queries of per-node tables, and works through a forwarded port.
// The connections close when ctx ends.
func (c connector) connect(ctx context.Context, address string) (*gocql.Session, error) {
	route := &route{ctx: ctx, address: address, tls: c.tls}
	// The driver wants a host to start from, but only the route dials.
	config := gocql.NewCluster("127.0.0.1")
	config.HostDialer, config.ConnectObserver = route, route
	config.DisableInitialHostLookup = true
	config.ProtoVersion, config.NumConns, config.Consistency = protocolVersion, 1, gocql.LocalOne
	config.ConnectTimeout, config.Timeout = connectTimeout, requestTimeout
	config.Metadata.CacheMode = gocql.Disabled
	config.Events.DisableNodeStatusEvents, config.Events.DisableTopologyEvents, config.Events.DisableSchemaEvents = true, true, true
	if c.username != "" {
		config.Authenticator = gocql.PasswordAuthenticator{Username: c.username, Password: c.password}
	}
	session, err := config.CreateSession()
	if err != nil {
		if cause := route.failure.Load(); cause != nil {
			err = *cause
		}
		return nil, c.explain(err)
	}
	return session, nil
}

// explain adds the likely remedy to a failure to connect.
func (c connector) explain(err error) error {
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok && refusal.Code() == gocql.ErrCodeCredentials {
		// The server's own words are left out: an authenticator may repeat what it was sent.
		return fmt.Errorf("the server refused the login of %q; check the user name and password", c.username)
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
	case c.tls == nil:
		return fmt.Errorf("%w; check that this is the CQL port of Cassandra 3.0 or later, and whether it requires TLS", err)
	}
	return err
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// route dials one address for the driver, and keeps the first failure, which the driver passes on only as text.
type route struct {
	ctx     context.Context
	address string
	tls     *tls.Config
	failure atomic.Pointer[error]
}

func (r *route) DialHost(context.Context, *gocql.HostInfo) (*gocql.DialedHost, error) {
	plain := &net.Dialer{Timeout: connectTimeout}
	dial := plain.DialContext
	if r.tls != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: r.tls}).DialContext
	}
	conn, err := dial(r.ctx, "tcp", r.address)
	if err != nil {
		return nil, err
	}
	// The driver's handshake takes no context, so this is what interrupts it.
	context.AfterFunc(r.ctx, func() { conn.Close() })
	return &gocql.DialedHost{Conn: conn, DisableCoalesce: true}, nil
}

func (r *route) ObserveConnect(attempt gocql.ObservedConnect) {
	if attempt.Err != nil {
		r.failure.CompareAndSwap(nil, &attempt.Err)
	}
}
