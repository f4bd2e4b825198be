package main

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"
)

const (
	// Warming up ends after steadyRounds in a row whose cost is not below improvement times the best before.
	steadyRounds = 2
	improvement  = 0.95
	// openConcurrency bounds the requests in flight in an open-loop round. One that must wait for its turn is still timed from when it was due.
	openConcurrency = 1024
)

// sender runs a round of one workload.
type sender func(plan) (round, error)

// runRounds warms a workload up, runs it in an open loop at a rate that it sets if that is 0, and then at full speed.
func (r *runner) runRounds(ctx context.Context, w workload, rate *float64) (measured result, err error) {
	if err := r.setUp(ctx, w); err != nil {
		return measured, err
	}
	send := sender(func(p plan) (round, error) { return r.drive(ctx, w.operation, p) })
	if w.driver != "" {
		program, err := r.startDriver(ctx, w)
		if err != nil {
			return measured, err
		}
		defer program.stop()
		send = program.send
	}
	last, sent, err := r.warmUp(w, send)
	if err != nil {
		return measured, err
	}
	if w.concurrency > 1 && w.driver == "" {
		*rate = cmp.Or(*rate, math.Ceil(last.rate()/2))
		if _, _, err := r.settle(ctx, false); err != nil {
			return measured, err
		}
		count := min(w.count(r.rows), int(math.Ceil(*rate*r.round.Seconds()/2)))
		if measured.open, err = send(plan{first: sent, count: count, concurrency: openConcurrency, rate: *rate}); err != nil {
			return measured, err
		}
		measured.rate = *rate
	}
	if measured.closed, err = r.runCounted(ctx, w, send); err != nil {
		return measured, err
	}
	r.show(w, "%s µs of server CPU each for %d operations, %s a second; p99 at %s a second: %s ms",
		formatNumber(measured.closed.cpuMicros()), measured.closed.operations, formatNumber(measured.closed.rate()),
		formatNumber(measured.rate), formatNumber(millis(measured.open.p99)))
	return measured, nil
}

func (r *runner) setUp(ctx context.Context, w workload) (err error) {
	if w.use != grows {
		err = r.fill(ctx, w.table)
	} else if err = r.empty(ctx, w.table); err == nil {
		r.written[w.table] = unknownRows
	}
	if err == nil && w.prepare != nil {
		return w.prepare(r, ctx)
	}
	return err
}

// warmUp runs short rounds until their cost stops falling. It returns the last, and the operations of all.
func (r *runner) warmUp(w workload, send sender) (last round, sent int, err error) {
	var costs []string
	best, steady := math.Inf(1), 0
	for began := time.Now(); sent == 0 || steady < steadyRounds && time.Since(began) < r.warmup; {
		before, _ := totalUsage(r.target.pids) // A server that has ended fails the round.
		if last, err = send(plan{first: sent, count: w.count(r.rows), concurrency: w.concurrency, limit: r.round / 4}); err != nil {
			return last, sent, err
		}
		after, _ := totalUsage(r.target.pids)
		// Where CPU time is not known, elapsed time stands in for it.
		last.cpu = cmp.Or(after.cpu-before.cpu, last.elapsed)
		if steady++; last.cpuMicros() < improvement*best {
			steady = 0
		}
		best, sent = min(best, last.cpuMicros()), sent+last.operations
		costs = append(costs, formatNumber(last.cpuMicros()))
	}
	if steady < steadyRounds {
		costs = append(costs, "until -warmup ran out")
	}
	r.show(w, "µs each while warming up: %s", strings.Join(costs, ", "))
	return last, sent, nil
}

// runCounted counts the server's CPU time from one quiet spell to the next, with a flush of what the round wrote.
func (r *runner) runCounted(ctx context.Context, w workload, send sender) (counted round, err error) {
	if w.use == grows {
		if err := r.setUp(ctx, w); err != nil {
			return counted, err
		}
	}
	_, before, err := r.settle(ctx, w.use == rewrites)
	if err != nil {
		return counted, err
	}
	p := plan{count: w.count(r.rows), concurrency: w.concurrency, limit: r.round}
	if w.fills {
		p.limit = 0
	}
	if counted, err = send(p); err != nil {
		return counted, err
	}
	after, _, err := r.settle(ctx, w.use != reads && w.table != nil)
	if counted.cpu = after.cpu - before.cpu; err == nil && w.verify != nil {
		err = w.verify(r.newClient(ctx, 1), counted.operations-1)
	}
	if err == nil && w.use == grows && w.driver == "" {
		r.written[w.table] = counted.operations
	}
	return counted, err
}
