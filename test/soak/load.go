package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sibyldb/sibyl/internal/pace"
)

const (
	writerCount = 16
	retryPause  = 100 * time.Millisecond
)

var schema = []string{
	"CREATE TABLE soak.items (p bigint, c int, version bigint, payload blob, PRIMARY KEY (p, c)) WITH gc_grace_seconds = 30",
	"CREATE INDEX ON soak.items (version)",
	`CREATE MATERIALIZED VIEW soak.by_version AS SELECT * FROM soak.items
		WHERE version IS NOT NULL AND p IS NOT NULL AND c IS NOT NULL PRIMARY KEY (version, p, c) WITH gc_grace_seconds = 30`,
	"CREATE TABLE soak.events (id bigint PRIMARY KEY, payload blob) WITH gc_grace_seconds = 30",
	"CREATE TABLE soak.counters (id bigint PRIMARY KEY, value counter)",
	"CREATE TABLE soak.registers (id bigint PRIMARY KEY, value bigint)",
}

// errWrong marks an answer that breaks a promise, unlike a request that failed.
var errWrong = errors.New("wrong answer")

// load is a set of writers, each with keys of its own.
type load struct {
	session        *gocql.Session
	writers        []*writer
	done, failures atomic.Int64
}

// newLoad creates the schema.
func newLoad(session *gocql.Session, seed uint64, replicas int) (*load, error) {
	keyspace := fmt.Sprintf("CREATE KEYSPACE soak WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': %d}", replicas)
	for _, statement := range append([]string{keyspace}, schema...) {
		if err := session.Query(statement).Exec(); err != nil {
			return nil, fmt.Errorf("%s: %w", statement, err)
		}
	}
	l := &load{session: session}
	for i := range writerCount {
		l.writers = append(l.writers, newWriter(l, rand.New(rand.NewPCG(seed, uint64(i))), int64(i)))
	}
	return l, nil
}

// run does a number of operations a second until ctx ends. It finishes those that it has begun.
func (l *load) run(ctx context.Context, rate int) error {
	began, gap := time.Now(), time.Second/time.Duration(rate)
	group, ctx := errgroup.WithContext(ctx)
	for first, w := range l.writers {
		group.Go(func() error {
			// A writer that was held up catches up, so that each minute brings the same work.
			for i := time.Duration(first); pace.Sleep(ctx, time.Until(began.Add(i*gap))) == nil && ctx.Err() == nil; i += writerCount {
				if err := w.step(); err != nil {
					return err
				}
				l.done.Add(1)
			}
			return nil
		})
	}
	return group.Wait()
}

// persist repeats a request until it gets an answer, so that a writer always knows what is stored.
func (l *load) persist(request func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(retryPause) {
		err := request()
		if err == nil || errors.Is(err, errWrong) {
			return err
		}
		if l.failures.Add(1); time.Now().After(deadline) {
			return fmt.Errorf("a request still fails after %s: %w", patience, err)
		}
	}
}
