package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// plan says which operations a round sends, and how.
type plan struct {
	first, count, concurrency int
	// limit, unless it is 0, is the time after which no operation begins. Those that were done have no gaps.
	limit time.Duration
	// rate, unless it is 0, makes the loop an open one: operations are due evenly, so many a second.
	rate float64
}

// round is what came of a plan.
type round struct {
	operations   int
	elapsed, cpu time.Duration
	p50, p99     time.Duration
}

func (r round) rate() float64 { return float64(r.operations) / r.elapsed.Seconds() }

func (r round) cpuMicros() float64 { return r.cpu.Seconds() * 1e6 / float64(r.operations) }

// drive runs at least one operation, and stops at the first error.
func (r *runner) drive(ctx context.Context, operate operation, p plan) (round, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	const significantDigits = 3
	latencies := hdrhistogram.New(1, time.Hour.Microseconds(), significantDigits)
	var latenciesMu sync.Mutex
	var next atomic.Int64
	var clients sync.WaitGroup

	// The head start lets all clients be ready before anything is due.
	const headStart = 20 * time.Millisecond
	began := time.Now()
	if p.rate > 0 {
		began = began.Add(headStart)
	}
	for range min(p.concurrency, p.count) {
		clients.Go(func() {
			// Clients do not share a context: the driver selects on it, which takes its lock.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			c := r.newClient(ctx, p.concurrency)
			for i := int(next.Add(1) - 1); i < p.count && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				due := time.Now()
				if p.rate > 0 {
					due = began.Add(time.Duration(float64(i) / p.rate * float64(time.Second)))
					time.Sleep(time.Until(due))
				}
				err := operate(c, p.first+i)
				answered := time.Now()
				latenciesMu.Lock()
				err = errors.Join(err, latencies.RecordValue(answered.Sub(due).Microseconds()))
				latenciesMu.Unlock()
				if err != nil {
					fail(fmt.Errorf("operation %d: %w", p.first+i, err))
				}
				if p.limit > 0 && answered.Sub(began) > p.limit {
					return
				}
			}
		})
	}
	clients.Wait()
	quantile := func(q float64) time.Duration { return time.Duration(latencies.ValueAtQuantile(q)) * time.Microsecond }
	return round{operations: int(latencies.TotalCount()), elapsed: time.Since(began), p50: quantile(50), p99: quantile(99)}, context.Cause(ctx)
}
