// Soak runs a steady mixed load on three Sibyl processes, kills one every few minutes,
// and fails if anything is lost or if memory, goroutines, open files or disk use grow.
//
//	go run ./test/soak -duration 30m
//
// The live data is bounded, but its keys keep changing, so the disk stays flat only if
// expired rows, tombstones, stale index entries and Paxos state are purged. The first node
// is never killed, so that a leak has the whole run to show. The nodes are given a small
// memory and a short repair interval, and need about ten minutes to level off.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience bounds each wait: for a node to start, a request to succeed, or replicas to agree.
const patience = 3 * time.Minute

type settings struct {
	duration, killEvery, downtime, sampleEvery time.Duration
	rate                                       int
	seed                                       uint64
	subnet, memory                             string
}

func main() {
	var s settings
	flag.DurationVar(&s.duration, "duration", 30*time.Minute, "how long the load runs")
	flag.DurationVar(&s.killEvery, "kill-every", 150*time.Second, "the time from a restart to the next kill")
	flag.DurationVar(&s.downtime, "downtime", 20*time.Second, "how long a killed node stays down")
	flag.DurationVar(&s.sampleEvery, "sample-every", time.Minute, "the time between samples")
	flag.IntVar(&s.rate, "rate", 200, "operations a second")
	flag.Uint64Var(&s.seed, "seed", 1, "seed of the load")
	flag.StringVar(&s.subnet, "subnet", "127.0.31", "the first three numbers of the nodes' loopback addresses")
	flag.StringVar(&s.memory, "memory", "64MiB", "each node's --memory")
	flag.Parse()
	if flag.NArg() > 0 || s.rate < 1 || s.killEvery <= 0 || s.sampleEvery <= 0 || s.duration < 3*s.sampleEvery {
		fmt.Fprintln(os.Stderr, "soak takes only flags. Rates and times must be positive, and -duration must hold three samples")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

// run leaves the nodes' data and logs in place if it fails.
func run(ctx context.Context, s settings) error {
	dir, err := os.MkdirTemp("", "sibyl-soak-")
	if err != nil {
		return err
	}
	if err := soak(ctx, s, dir); err != nil {
		return fmt.Errorf("%w\nThe nodes' data and logs are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

func soak(ctx context.Context, s settings, dir string) error {
	nodes, err := newCluster(s, dir)
	if err != nil {
		return err
	}
	defer nodes.kill()
	if err := nodes.start(); err != nil {
		return err
	}
	session, err := connect(nodes[0].address, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	load, err := newLoad(session, s.seed, len(nodes))
	if err != nil {
		return err
	}

	var samples history
	var kills int
	group, running := errgroup.WithContext(ctx)
	running, cancel := context.WithTimeout(running, s.duration)
	defer cancel()
	group.Go(func() error { return load.run(running, s.rate) })
	group.Go(func() (err error) { kills, err = nodes[1:].killInTurn(running, s.killEvery, s.downtime); return err })
	group.Go(func() (err error) { samples, err = watch(running, nodes, load, s.sampleEvery); return err })
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	fmt.Printf("\n%d operations, %d failed requests, %d kills\n", load.done.Load(), load.failures.Load(), kills)
	if due := int64(s.duration.Seconds()) * int64(s.rate); load.done.Load() < due/2 {
		return fmt.Errorf("the nodes served less than half of %d operations", due)
	}
	return errors.Join(samples.requireFlat(os.Stdout), requireNoLoss(nodes, load))
}
