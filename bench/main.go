// Bench drives one or two CQL servers through gocql, and prints their speed and
// cost side by side. README.md in its folder says how to use it.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// settings are the flags that hold for every server.
type settings struct {
	workloads []workload
	rows      int
	nodes     int
	replicas  int
	// rate is that of every open-loop round, unless it is 0.
	rate                 float64
	round, warmup, quiet time.Duration
	listen               string
}

func main() {
	// The client shares the processors with the server, so it trades memory for fewer collections.
	debug.SetGCPercent(1000)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run measures the servers one after the other, so that they do not compete. The
// second goes first, since the rates of the open-loop rounds follow from its speed.
func run(ctx context.Context, args []string, out, progress io.Writer) error {
	settings, targets, err := parseFlags(args, progress)
	if err != nil {
		return err
	}
	rates := slices.Repeat([]float64{settings.rate}, len(settings.workloads))
	var reports []*report
	var errs []error
	for _, target := range slices.Backward(targets) {
		r := &runner{settings: settings, target: target, progress: progress, rates: rates, written: map[*table]int{}}
		report, err := r.measure(ctx)
		if reports = slices.Insert(reports, 0, report); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", target.name, err))
		}
	}
	return errors.Join(append(errs, printReports(out, settings, reports))...)
}

func parseFlags(args []string, usage io.Writer) (s settings, _ []*target, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	chosen := flags.String("workloads", names(usualWorkloads), "the workloads to run, in order; NAME@1 has one request in flight")
	concurrency := flags.Int("concurrency", 128, "requests in flight")
	flags.IntVar(&s.rows, "rows", 1_000_000, "rows in each table; the number of operations follows from it")
	flags.IntVar(&s.nodes, "nodes", 1, "nodes of each server, on consecutive addresses")
	flags.IntVar(&s.replicas, "replicas", 0, "the keyspace's replication factor (default: the number of nodes, up to 3)")
	flags.Float64Var(&s.rate, "rate", 0, "operations a second in open-loop rounds (default: half of what the second server does)")
	flags.DurationVar(&s.round, "time", 8*time.Second, "the longest that the round which counts may take")
	flags.DurationVar(&s.warmup, "warmup", 20*time.Second, "the longest that a workload may warm up")
	flags.DurationVar(&s.quiet, "quiet", time.Second, "how long a server must be idle for its background work to count as done")
	flags.StringVar(&s.listen, "listen", "127.0.0.1", "the first `address` of the Sibyl that bench builds")
	a, b := targetFlags(flags, "a"), targetFlags(flags, "b")
	if err := flags.Parse(args); err != nil {
		return s, nil, err
	}
	switch {
	case flags.NArg() > 0:
		return s, nil, fmt.Errorf("unexpected argument %q; put a command line in quotes", flags.Arg(0))
	case s.rows < sliceRows:
		return s, nil, fmt.Errorf("-rows must be at least %d", sliceRows)
	case min(*concurrency, s.nodes) < 1 || min(s.round, s.quiet) <= 0 || s.rate < 0:
		return s, nil, errors.New("-concurrency, -nodes, -rate, -time and -quiet must be positive")
	}
	s.replicas = cmp.Or(s.replicas, min(s.nodes, 3))
	if s.workloads, err = chooseWorkloads(*chosen, *concurrency); err != nil {
		return s, nil, err
	}
	targets := []*target{a}
	if b.isGiven() {
		targets = append(targets, b)
	}
	for _, t := range targets {
		if err := t.complete(s.nodes); err != nil {
			return s, nil, err
		}
	}
	return s, targets, nil
}

func chooseWorkloads(list string, concurrency int) (chosen []workload, err error) {
	all := slices.Concat(usualWorkloads, growthWorkloads, driverWorkloads)
	for label := range strings.SplitSeq(list, ",") {
		name, inFlight, isGiven := strings.Cut(label, "@")
		i := slices.IndexFunc(all, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown workload %q; there are %s", name, names(all))
		}
		w := all[i]
		w.name, w.concurrency = label, cmp.Or(w.concurrency, concurrency)
		if isGiven {
			if w.concurrency, err = strconv.Atoi(inFlight); err != nil || w.concurrency < 1 {
				return nil, fmt.Errorf("in %q, a number of requests in flight must follow the @", label)
			}
		}
		if len(chosen) > 0 {
			last := &chosen[len(chosen)-1]
			if w.footprint != nil && last.footprint == nil {
				return nil, fmt.Errorf("%s must come before the timed workloads, whose leftovers would distort it", name)
			}
			last.fills = last.use == grows && w.use != grows && last.table == w.table && last.driver == "" && last.concurrency >= fillConcurrency
		}
		chosen = append(chosen, w)
	}
	return chosen, nil
}

func names(workloads []workload) string {
	var all []string
	for _, w := range workloads {
		all = append(all, w.name)
	}
	return strings.Join(all, ",")
}
