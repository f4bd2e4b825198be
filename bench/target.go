package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"
)

const requestTimeout = time.Minute

// target is a server to measure: one that runs already, one that a command
// starts, or else the Sibyl of this source tree.
type target struct {
	name, address, command string
	// index is the class of its indexes, or empty for its default.
	index string
	// nodetool is the start of a command line, or empty if it cannot be flushed.
	nodetool string
	// hosts and pids are those of all its nodes, which have one port. Folders are known only if bench starts it.
	hosts, folders []string
	port           int
	pids           []int
}

func targetFlags(flags *flag.FlagSet, prefix string) *target {
	t := &target{}
	flags.StringVar(&t.address, prefix, "", "the `host:port` of the server's first node")
	flags.StringVar(&t.name, prefix+"-name", "", "its `name` in the report")
	flags.StringVar(&t.index, prefix+"-index", "", "the `class` of its indexes, such as sai, if not its default")
	flags.Func(prefix+"-pid", "its process `id`, to measure its CPU time if it runs already; give one for each node", func(text string) error {
		pid, err := strconv.Atoi(text)
		t.pids = append(t.pids, pid)
		return err
	})
	flags.StringVar(&t.command, prefix+"-cmd", "", "a `command` that runs a node in the foreground, with {dir}, {host} and {seed}")
	flags.StringVar(&t.nodetool, prefix+"-nodetool", "", "its nodetool `command`, with which bench flushes it")
	return t
}

func (t *target) isGiven() bool { return t.name+t.address+t.command+t.nodetool != "" || t.pids != nil }

// complete checks the flags of t, and names it.
func (t *target) complete(nodes int) error {
	t.name = cmp.Or(t.name, t.address, "sibyl")
	switch {
	case t.address == "" && (t.command+t.nodetool != "" || t.pids != nil):
		return errors.New("a server with a command or a process id also needs its address")
	case t.command != "" && t.pids != nil:
		return errors.New("a server has a command or a process id, not both")
	case t.address == "":
		return nil
	}
	return t.locate(t.address, nodes)
}

// locate puts the nodes on consecutive addresses.
func (t *target) locate(first string, nodes int) error {
	host, port, err := net.SplitHostPort(first)
	if err != nil {
		return err
	}
	if t.port, err = strconv.Atoi(port); err != nil {
		return fmt.Errorf("bad port in %q", first)
	}
	for t.hosts = []string{host}; len(t.hosts) < nodes; {
		last, err := netip.ParseAddr(t.hosts[len(t.hosts)-1])
		if err != nil {
			return fmt.Errorf("-nodes needs an IP address: %w", err)
		}
		t.hosts = append(t.hosts, last.Next().String())
	}
	return nil
}

// operate runs a nodetool command on all nodes at once, if there is a nodetool.
func (t *target) operate(ctx context.Context, args ...string) error {
	if t.nodetool == "" {
		return nil
	}
	var group errgroup.Group
	for _, host := range t.hosts {
		group.Go(func() error {
			line := fmt.Sprint(t.nodetool, " -h ", shellQuote(host), " ", strings.Join(args, " "))
			if output, err := exec.CommandContext(ctx, "sh", "-c", line).CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", line, err, output)
			}
			return nil
		})
	}
	return group.Wait()
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// connect opens a session that sends its requests over one connection to each node.
// Unless it is busy, it does not hold a request back for others to share its write.
func (t *target) connect(host, keyspace string, busy bool) (*gocql.Session, error) {
	cluster := gocql.NewCluster(host)
	cluster.Port, cluster.MaxPreparedStmts = t.port, 1<<20
	cluster.Keyspace, cluster.ProtoVersion, cluster.NumConns = keyspace, 4, 1
	cluster.Consistency, cluster.Timeout = gocql.Quorum, requestTimeout
	if !busy {
		cluster.WriteCoalesceWaitTime = 0
	}
	// Reading the schema back after each change would be counted as the change's cost.
	cluster.Metadata.CacheMode = gocql.Disabled
	return cluster.CreateSession()
}
