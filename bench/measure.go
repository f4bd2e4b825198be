package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// fillConcurrency is the number of requests in flight while a table is filled.
const fillConcurrency = 128

// report is all that was measured of one server. What is not known is zero.
type report struct {
	name                   string
	startup                time.Duration
	idleMemory, peakMemory int64
	results                []result // one for each workload
}

// result is what was measured of one workload.
type result struct {
	closed, open round
	// rate is that of the open-loop round.
	rate      float64
	footprint float64
}

// runner runs workloads on one server.
type runner struct {
	settings
	target   *target
	progress io.Writer
	// rates are those of each workload's open-loop round. The first server that is measured sets those that are 0.
	rates []float64

	keyspace string
	// busy is the session for many requests in flight, and prompt that for one.
	busy, prompt *gocql.Session
	// written holds, for each table that exists, how many of its rows it has from the first on.
	written map[*table]int
}

// measure starts the server if need be, and runs the workloads on it. Its report holds whatever did not fail.
func (r *runner) measure(ctx context.Context) (*report, error) {
	t := r.target
	report := &report{name: t.name, results: make([]result, len(r.workloads))}
	dir, err := os.MkdirTemp("", "sibyl-bench-")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(dir)
	if t.address == "" {
		if err := t.useOwnSibyl(ctx, r.settings, dir); err != nil {
			return report, err
		}
	}
	if t.command != "" {
		var stop func()
		report.startup, stop, err = t.start(ctx, dir)
		defer stop()
		if err != nil {
			return report, err
		}
		_, idle, err := awaitQuiet(ctx, t.pids, r.quiet)
		if err != nil {
			return report, err
		}
		report.idleMemory = idle.resident
	}
	err = r.inKeyspace(ctx, func() error { return r.runAll(ctx, report.results) })
	report.peakMemory = peakResident(t.pids)
	return report, err
}

// inKeyspace connects to a keyspace with a new name, and drops it after the work if the server is to stay.
func (r *runner) inKeyspace(ctx context.Context, work func() error) (err error) {
	t := r.target
	admin, err := t.connect(t.hosts[0], "", false)
	if err != nil {
		return err
	}
	defer admin.Close()
	r.keyspace = "bench_" + uniqueName()
	replication := fmt.Sprintf(" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}", r.replicas)
	if err := admin.Query("CREATE KEYSPACE " + r.keyspace + replication).ExecContext(ctx); err != nil {
		return err
	}
	if t.command == "" {
		defer func() {
			err = errors.Join(err, admin.Query("DROP KEYSPACE "+r.keyspace).ExecContext(context.WithoutCancel(ctx)))
		}()
	}
	if r.busy, err = t.connect(t.hosts[0], r.keyspace, true); err != nil {
		return err
	}
	defer r.busy.Close()
	if r.prompt, err = t.connect(t.hosts[0], r.keyspace, false); err != nil {
		return err
	}
	defer r.prompt.Close()
	return work()
}

func uniqueName() string { return strings.ToLower(rand.Text()[:10]) }

// runAll goes on after a workload that fails, so that a long run is not lost.
func (r *runner) runAll(ctx context.Context, results []result) error {
	var errs []error
	for i, w := range r.workloads {
		if ctx.Err() != nil {
			return errors.Join(append(errs, ctx.Err())...)
		}
		var measured result
		var err error
		if w.footprint != nil {
			measured.footprint, err = w.footprint(r, ctx, w.table)
			r.show(w, "%s %s", formatNumber(measured.footprint), w.unit)
		} else {
			measured, err = r.runRounds(ctx, w, &r.rates[i])
		}
		if err != nil {
			r.show(w, "failed: %v", err)
			errs = append(errs, fmt.Errorf("%s: %w", w.name, err))
			continue
		}
		results[i] = measured
	}
	return errors.Join(errs...)
}

func (r *runner) show(w workload, format string, args ...any) {
	fmt.Fprintf(r.progress, "%s %s, %s: %s\n", time.Now().Format(time.TimeOnly), r.target.name, w.name, fmt.Sprintf(format, args...))
}

// empty makes a table, or truncates it unless it is known to be empty.
func (r *runner) empty(ctx context.Context, t *table) error {
	if t == nil {
		return nil
	}
	count, exists := r.written[t]
	var statements []string
	switch {
	case !exists && t.derived == "":
		statements = []string{"CREATE TABLE " + t.name + t.columns}
	case !exists:
		using := ""
		if r.target.index != "" {
			using = " USING '" + r.target.index + "'"
		}
		statements = []string{"CREATE TABLE " + t.name + t.columns, strings.ReplaceAll(t.derived, "{using}", using)}
	case count != 0:
		statements = []string{"TRUNCATE " + t.name}
	}
	for _, statement := range statements {
		if err := r.newClient(ctx, 1).exec(statement); err != nil {
			return err
		}
	}
	r.written[t] = 0
	return nil
}

// unknownRows stands in written for rows that are no use to a later workload.
const unknownRows = -1

// fill adds the rows that a table lacks, and leaves the server flushed and quiet.
func (r *runner) fill(ctx context.Context, t *table) error {
	size := t.size(r.rows)
	if r.written[t] == size {
		return nil
	}
	if r.written[t] <= 0 {
		if err := r.empty(ctx, t); err != nil {
			return err
		}
	}
	p := plan{first: r.written[t], count: size - r.written[t], concurrency: fillConcurrency}
	if t.serial {
		p.concurrency = 1
	}
	if _, err := r.drive(ctx, t.insert, p); err != nil {
		return fmt.Errorf("filling %s: %w", t.name, err)
	}
	r.written[t] = size
	_, _, err := r.settle(ctx, true)
	return err
}

// settle waits for the server's background work, and returns its usage at both ends of the quiet spell.
func (r *runner) settle(ctx context.Context, flush bool) (busy, idle usage, err error) {
	if flush {
		if err := r.target.operate(ctx, "flush", r.keyspace); err != nil {
			return busy, idle, err
		}
	}
	return awaitQuiet(ctx, r.target.pids, r.quiet)
}

func (r *runner) newClient(ctx context.Context, concurrency int) *client {
	if concurrency == 1 {
		return &client{ctx: ctx, session: r.prompt, rows: r.rows}
	}
	return &client{ctx: ctx, session: r.busy, rows: r.rows}
}
