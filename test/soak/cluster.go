package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/pace"
	"github.com/sibyldb/sibyl/test/internal/program"
)

const (
	nodeCount = 3
	cqlPort   = 9042
	httpPort  = 9180
)

// node is one sibyl serve, which may be running or not.
type node struct {
	binary, folder string
	flags          []string
	address        netip.AddrPort
	process        *exec.Cmd
}

type cluster []*node

// newCluster builds Sibyl, and starts nothing.
func newCluster(s settings, dir string) (cluster, error) {
	binary, err := program.Build(dir)
	if err != nil {
		return nil, err
	}
	var nodes cluster
	for i := 1; i <= nodeCount; i++ {
		host, err := netip.ParseAddr(fmt.Sprint(s.subnet, ".", i))
		if err != nil || !host.IsLoopback() {
			return nil, fmt.Errorf("-subnet %q does not begin a loopback address, as 127.0.31 does", s.subnet)
		}
		nodes = append(nodes, &node{
			binary: binary, folder: filepath.Join(dir, fmt.Sprint(i)), address: netip.AddrPortFrom(host, cqlPort),
			flags: []string{"--listen", host.String(), "--seeds", s.subnet + ".1", "--memory", s.memory, "--repair-interval", "1m"},
		})
	}
	return nodes, nil
}

func (c cluster) start() error {
	for _, n := range c {
		if err := n.start(); err != nil {
			return err
		}
	}
	return nil
}

func (c cluster) kill() {
	for _, n := range c {
		_ = n.kill()
	}
}

// killInTurn kills and restarts one node after another until ctx ends, and leaves them all running.
func (c cluster) killInTurn(ctx context.Context, every, downtime time.Duration) (kills int, err error) {
	for ; err == nil && pace.Sleep(ctx, every) == nil; kills++ {
		victim := c[kills%len(c)]
		if err = victim.kill(); err == nil {
			_ = pace.Sleep(ctx, downtime)
			err = victim.start()
		}
	}
	return kills, err
}

func (n *node) String() string { return n.address.Addr().String() }

func (n *node) start() error {
	log, err := os.OpenFile(n.folder+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	process := exec.Command(n.binary, append([]string{"serve", "--data", n.folder}, n.flags...)...)
	process.Stderr = log
	stdout, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	n.process = process
	defer time.AfterFunc(patience, func() { _ = process.Process.Kill() }).Stop()
	if _, err := program.AwaitReady(stdout); err != nil {
		return fmt.Errorf("node %s did not start: %w", n, err)
	}
	return nil
}

// kill is kill -9. It fails if the node had ended by itself.
func (n *node) kill() error {
	if n.process == nil {
		return nil
	}
	process := n.process
	n.process = nil
	_ = process.Process.Kill()
	if exit, ok := errors.AsType[*exec.ExitError](process.Wait()); !ok || exit.Exited() {
		return fmt.Errorf("node %s ended by itself: %s", n, process.ProcessState)
	}
	return nil
}

func (n *node) nodetool(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, n.binary, append([]string{"nodetool", "-h", n.String()}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("nodetool %v: %w\n%s", args, err, output)
	}
	return string(output), nil
}

// connect opens a session at QUORUM, through the nodes that the filter accepts, or else through all.
func connect(contact netip.AddrPort, filter gocql.HostFilter) (*gocql.Session, error) {
	config := gocql.NewCluster(contact.String())
	config.Port, config.HostFilter, config.NumConns = int(contact.Port()), filter, 1
	config.ReconnectInterval, config.WriteCoalesceWaitTime = time.Second, 0
	// A repeated increment could count twice, so the load decides what to send again.
	config.RetryPolicy = nil
	return config.CreateSession()
}
