// Package client sends CQL to any server through gocql and returns the answers
// as they were on the wire, so that tests can print and compare them.
//
// A Session works in a keyspace of its own, and tells the server what second it
// is with each request. Expiry and ttl() therefore do not depend on real time,
// on Cassandra as on Sibyl. Only in conditional writes does Cassandra keep to
// its own clock.
package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/client"
	"github.com/sibyldb/sibyl/internal/cql"
)

const (
	// timeout bounds a request with all its pages. Schema changes on a busy Cassandra need this long.
	timeout = 2 * time.Minute
	// maxPages stops a server whose paging never ends.
	maxPages = 10_000
)

// Session is a connection to one server or cluster. It is not safe for concurrent use.
type Session struct {
	// Keyspace is the session's own keyspace, which unqualified names refer to.
	Keyspace string
	// Keep has Close leave the keyspace in place.
	Keep bool

	driver *gocql.Session
	now    time.Time
}

// Open connects to host:port and creates a keyspace with a fresh name, which Close drops.
func Open(address string) (*Session, error) { return OpenReplicated(address, 1) }

// OpenReplicated is Open with a replication factor. Requests are at QUORUM, and go to each node in turn.
func OpenReplicated(address string, factor int) (*Session, error) {
	s := &Session{Keyspace: "test_" + strings.ToLower(rand.Text()[:12]), now: time.Now()}
	setup, err := connect(address, "")
	if err != nil {
		return nil, err
	}
	defer setup.Close()
	create := "CREATE KEYSPACE " + s.Keyspace + " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': " + strconv.Itoa(factor) + "}"
	if err := setup.Query(create).Exec(); err != nil {
		return nil, fmt.Errorf("create a keyspace on %s: %w", address, err)
	}
	if s.driver, err = connect(address, s.Keyspace); err != nil {
		return nil, err
	}
	return s, nil
}

func connect(address, keyspace string) (*gocql.Session, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	config := gocql.NewCluster(host)
	if config.Port, err = strconv.Atoi(port); err != nil {
		return nil, fmt.Errorf("port of %s: %w", address, err)
	}
	config.Keyspace = keyspace
	config.ProtoVersion = 5 // the first in which a request can state the time
	config.NumConns = 1
	config.Timeout = timeout
	config.WriteCoalesceWaitTime = 0
	config.DefaultTimestamp = false // plain and conditional writes must share one clock
	config.DisableSkipMetadata = true
	config.Metadata.CacheMode = gocql.Disabled
	config.Events.DisableSchemaEvents = true
	if config.RegisteredTypes, err = client.DriverTypes(); err != nil {
		return nil, err
	}
	session, err := config.CreateSession()
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	return session, nil
}

// Close drops the session's keyspace, unless it is to be kept, and disconnects.
func (s *Session) Close() error {
	defer s.driver.Close()
	if s.Keep {
		return nil
	}
	return s.driver.Query("DROP KEYSPACE IF EXISTS " + s.Keyspace).Exec()
}

// Advance moves the time that requests state. Write timestamps are not affected.
func (s *Session) Advance(d time.Duration) { s.now = s.now.Add(d) }

// Request is a statement and the way to send it.
type Request struct {
	Text string
	// Prepare sends the statement as PREPARE and EXECUTE, not as QUERY. gocql does so only for reads and writes.
	Prepare bool
	// Bind, if set, gives the values of a prepared statement: nil for null, or cql.Unset.
	// gocql cannot bind a marker whose type is a tuple.
	Bind func(markers []cql.Column) ([][]byte, error)
	// PageSize is the number of rows in a page, or 0 for no paging.
	PageSize int
	// PagingState, if set, says where the first page begins.
	PagingState []byte
}

// Run sends a request and reads all its pages. A refusal by the server is part
// of the Result; the error is for a request that got no usable answer.
func (s *Session) Run(request Request) (*Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	result := &Result{}
	state := request.PagingState
	for range maxPages {
		page := s.query(request, result).PageSize(request.PageSize).PageState(state).
			WithNowInSeconds(int(s.now.Unix())).IterContext(ctx)
		state = page.PageState()
		err := result.appendPage(page)
		if refusal, ok := errors.AsType[gocql.RequestError](err); ok {
			return &Result{Class: className(refusal.Code()), Message: refusal.Message()}, nil
		}
		if err != nil {
			return nil, err
		}
		if len(state) == 0 {
			return result, nil
		}
	}
	return nil, fmt.Errorf("no last page among the first %d", maxPages)
}

// query builds the driver's form of a request, which notes its markers in result when it runs.
func (s *Session) query(request Request, result *Result) *gocql.Query {
	if !request.Prepare {
		return s.driver.Query(client.Unprepared(request.Text))
	}
	if request.Bind == nil {
		return s.driver.Query(request.Text)
	}
	return s.driver.Bind(request.Text, func(info *gocql.QueryInfo) (_ []any, err error) {
		if result.Markers, err = client.Columns(info.Args); err != nil {
			return nil, err
		}
		values, err := request.Bind(result.Markers)
		return client.Bind(values...), err
	})
}
