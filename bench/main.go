// Bench drives one or two CQL servers through gocql, and prints their speed and
// cost side by side. README.md in its folder says how to use it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

// settings are the flags that hold for every server.
type settings struct {
	workloads   []workload
	rows        int
	concurrency int
	warmups     int
	replicas    int
	quiet       time.Duration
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

// run measures the servers one after the other, so that they do not compete.
func run(ctx context.Context, args []string, out, progress io.Writer) error {
	settings, targets, err := parseFlags(args, progress)
	if err != nil {
		return err
	}
	var reports []*report
	for _, target := range targets {
		report, err := measure(ctx, settings, target, progress)
		if err != nil {
			return fmt.Errorf("%s: %w", target.name, err)
		}
		reports = append(reports, report)
	}
	return printReports(out, settings, reports)
}

func parseFlags(args []string, usage io.Writer) (settings, []*target, error) {
	var s settings
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	chosen := flags.String("workloads", strings.Join(names, ","), "the workloads to run, in order")
	flags.IntVar(&s.rows, "rows", 1_000_000, "rows in each table; the number of operations follows from it")
	flags.IntVar(&s.concurrency, "concurrency", 128, "requests in flight")
	flags.IntVar(&s.replicas, "replicas", 1, "the keyspace's replication factor")
	flags.IntVar(&s.warmups, "warmups", 1, "rounds of each workload before the one that counts")
	flags.DurationVar(&s.quiet, "quiet", 2*time.Second, "how long a server must be idle for its background work to count as done")
	a, b := targetFlags(flags, "a"), targetFlags(flags, "b")
	if err := flags.Parse(args); err != nil {
		return s, nil, err
	}
	switch {
	case flags.NArg() > 0:
		return s, nil, fmt.Errorf("unexpected argument %q; put a command line in quotes", flags.Arg(0))
	case s.rows < sliceRows || s.concurrency < 1 || s.warmups < 0 || s.quiet <= 0:
		return s, nil, fmt.Errorf("-rows must be at least %d, -concurrency and -quiet positive, and -warmups not negative", sliceRows)
	}
	for name := range strings.SplitSeq(*chosen, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return s, nil, fmt.Errorf("unknown workload %q; there are %s", name, strings.Join(names, ", "))
		}
		s.workloads = append(s.workloads, workloads[i])
	}
	targets := []*target{a}
	if b.isGiven() {
		targets = append(targets, b)
	}
	for _, t := range targets {
		if err := t.complete(); err != nil {
			return s, nil, err
		}
	}
	return s, targets, nil
}
