package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// fillConcurrency is the least number of requests in flight while a table is filled for a workload that reads it.
const fillConcurrency = 128

// report is all that was measured of one server. What is not known is zero.
type report struct {
	name       string
	startup    time.Duration
	idleMemory int64
	results    []result // one for each workload
}

// result is one round of a workload.
type result struct {
	operations   int
	elapsed, cpu time.Duration
	p50, p99     time.Duration
}

func (r result) rate() float64 { return float64(r.operations) / r.elapsed.Seconds() }

func (r result) cpuMicros() float64 { return r.cpu.Seconds() * 1e6 / float64(r.operations) }

// measure starts t if need be, and runs the workloads on it.
func measure(ctx context.Context, s settings, t *target, progress io.Writer) (*report, error) {
	report := &report{name: t.name}
	dir, err := os.MkdirTemp("", "sibyl-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if t.address == "" {
		if err := t.useOwnSibyl(ctx, dir); err != nil {
			return nil, err
		}
	}
	if t.command != "" {
		var stop func()
		if report.startup, stop, err = t.start(ctx, dir); err != nil {
			return nil, err
		}
		defer stop()
		if runtime.GOOS != "linux" {
			t.pids = nil
		}
		_, idle, err := awaitQuiet(ctx, t.pids, s.quiet)
		if err != nil {
			return nil, err
		}
		report.idleMemory = idle.resident
	}
	r := &runner{settings: s, target: t, progress: progress, filled: map[*table]bool{}}
	report.results, err = r.runAll(ctx)
	return report, err
}

// runner runs workloads on one server.
type runner struct {
	settings
	target   *target
	progress io.Writer
	session  *gocql.Session
	filled   map[*table]bool
}

// runAll works in a keyspace with a new name, which it drops at the end.
func (r *runner) runAll(ctx context.Context) (results []result, err error) {
	admin, err := r.target.connect("", false)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	keyspace := "bench_" + uniqueName()
	replication := fmt.Sprintf(" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}", r.replicas)
	if err := admin.Query("CREATE KEYSPACE " + keyspace + replication).ExecContext(ctx); err != nil {
		return nil, err
	}
	defer func() {
		err = errors.Join(err, admin.Query("DROP KEYSPACE "+keyspace).ExecContext(context.WithoutCancel(ctx)))
	}()
	for _, w := range r.workloads {
		if r.session, err = r.target.connect(keyspace, !w.serial && r.concurrency > 1); err != nil {
			return nil, err
		}
		result, err := r.runWorkload(ctx, w)
		r.session.Close()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
		results = append(results, result)
	}
	return results, nil
}

func uniqueName() string { return strings.ToLower(rand.Text()[:10]) }

// runWorkload returns the last round. Each is shown, to tell whether the warm-up was long enough.
func (r *runner) runWorkload(ctx context.Context, w workload) (last result, err error) {
	for round := range r.warmups + 1 {
		if err := r.setUp(ctx, w); err != nil {
			return last, err
		}
		if last, err = r.runRound(ctx, w); err != nil {
			return last, err
		}
		if w.verify != nil {
			if err := w.verify(r.newClient(ctx), last.operations); err != nil {
				return last, err
			}
		}
		fmt.Fprintf(r.progress, "%s: %s, round %d of %d: %s operations/s, %s µs of server CPU each\n",
			r.target.name, w.name, round+1, r.warmups+1, formatNumber(last.rate()), formatNumber(last.cpuMicros()))
	}
	if w.table != nil {
		r.filled[w.table] = w.reads || w.fills
	}
	return last, nil
}

// setUp leaves the workload's table full if it reads it, and else empty.
func (r *runner) setUp(ctx context.Context, w workload) error {
	if w.table == nil || w.reads && r.filled[w.table] {
		return nil
	}
	statements := []string{"CREATE TABLE IF NOT EXISTS " + w.table.name + w.table.columns}
	if w.table.derived != "" {
		using := ""
		if r.target.index != "" {
			using = " USING '" + r.target.index + "'"
		}
		statements = append(statements, strings.ReplaceAll(w.table.derived, "{using}", using))
	}
	for _, statement := range append(statements, "TRUNCATE "+w.table.name) {
		if err := r.session.Query(statement).ExecContext(ctx); err != nil {
			return err
		}
	}
	if !w.reads {
		return nil
	}
	r.filled[w.table] = true
	_, err := r.drive(ctx, w.table.insert, oneIn(w.table.share)(r.rows), max(r.concurrency, fillConcurrency))
	return err
}

// runRound counts the server's CPU time from one quiet spell to the next.
func (r *runner) runRound(ctx context.Context, w workload) (result, error) {
	concurrency := r.concurrency
	if w.serial {
		concurrency = 1
	}
	_, before, err := awaitQuiet(ctx, r.target.pids, r.quiet)
	if err != nil {
		return result{}, err
	}
	result, err := r.drive(ctx, w.operation, w.count(r.rows), concurrency)
	if err != nil {
		return result, err
	}
	after, _, err := awaitQuiet(ctx, r.target.pids, r.quiet)
	result.cpu = after.cpu - before.cpu
	return result, err
}

// drive runs operations 0 to count-1, and stops at the first error.
func (r *runner) drive(ctx context.Context, operate operation, count, concurrency int) (result, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	const significantDigits = 3
	latencies := hdrhistogram.New(1, time.Hour.Microseconds(), significantDigits)
	var latenciesMu sync.Mutex
	var next atomic.Int64
	var clients sync.WaitGroup

	began := time.Now()
	for range concurrency {
		clients.Go(func() {
			// Clients do not share a context: the driver selects on it, which takes its lock.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			c := r.newClient(ctx)
			for i := int(next.Add(1) - 1); i < count && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				sent := time.Now()
				err := operate(c, i)
				took := time.Since(sent)
				latenciesMu.Lock()
				err = errors.Join(err, latencies.RecordValue(took.Microseconds()))
				latenciesMu.Unlock()
				if err != nil {
					fail(fmt.Errorf("operation %d: %w", i, err))
				}
			}
		})
	}
	clients.Wait()
	quantile := func(q float64) time.Duration { return time.Duration(latencies.ValueAtQuantile(q)) * time.Microsecond }
	return result{operations: count, elapsed: time.Since(began), p50: quantile(50), p99: quantile(99)}, context.Cause(ctx)
}

func (r *runner) newClient(ctx context.Context) *client {
	return &client{ctx: ctx, session: r.session, rows: r.rows}
}
