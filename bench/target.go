package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	requestTimeout = time.Minute
	startTimeout   = 5 * time.Minute
	stopTimeout    = time.Minute
	// startPollInterval is the precision of the time that a server takes to start.
	startPollInterval = time.Millisecond
	// logTailSize is how much of a server's output is shown if it does not start.
	logTailSize = 2000
)

// target is a server to measure: one that runs already, one that a command
// starts, or else the Sibyl of this source tree.
type target struct {
	name, address, command string
	// index is the class of its indexes, or empty for its default.
	index string
	// pids are the processes of all its nodes.
	pids []int
}

func targetFlags(flags *flag.FlagSet, prefix string) *target {
	t := &target{}
	flags.StringVar(&t.address, prefix, "", "the server's `host:port`")
	flags.StringVar(&t.name, prefix+"-name", "", "its `name` in the report")
	flags.StringVar(&t.index, prefix+"-index", "", "the `class` of its indexes, such as sai, if not its default")
	flags.Func(prefix+"-pid", "its process `id`, to measure its CPU time if it runs already; give one for each node", func(text string) error {
		pid, err := strconv.Atoi(text)
		t.pids = append(t.pids, pid)
		return err
	})
	flags.StringVar(&t.command, prefix+"-cmd", "", "a `command` that runs it in the foreground; {dir} stands for an empty folder")
	return t
}

func (t *target) isGiven() bool { return t.name+t.address+t.command != "" || t.pids != nil }

// complete checks the flags of t, and names it.
func (t *target) complete() error {
	switch {
	case t.address == "" && (t.command != "" || t.pids != nil):
		return errors.New("a server with a command or a process id also needs its address")
	case t.command != "" && t.pids != nil:
		return errors.New("a server has a command or a process id, not both")
	}
	t.name = cmp.Or(t.name, t.address, "sibyl")
	return nil
}

// useOwnSibyl builds Sibyl in dir, and makes t run it on a free port.
func (t *target) useOwnSibyl(ctx context.Context, dir string) error {
	binary := filepath.Join(dir, "sibyl")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/sibyldb/sibyl/cmd/sibyl")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building Sibyl: %w\n%s", err, output)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	t.address = listener.Addr().String()
	t.command = fmt.Sprintf("%s serve --data {dir} --port %d", shellQuote(binary), listener.Addr().(*net.TCPAddr).Port)
	return listener.Close()
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// start runs t's command with its files in dir, and returns how long it took to
// answer a query. Unless it fails, the caller must call stop.
func (t *target) start(ctx context.Context, dir string) (took time.Duration, stop func(), err error) {
	if t.isListening() {
		return 0, nil, fmt.Errorf("another server is already listening on %s", t.address)
	}
	data := filepath.Join(dir, "data")
	if err := os.Mkdir(data, 0o700); err != nil {
		return 0, nil, err
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return 0, nil, err
	}
	defer log.Close()

	// The shell and env replace themselves, so the process that is measured is the server.
	// It outlives ctx, so that an interrupted run can still clean up.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	process := exec.CommandContext(life, "sh", "-c", "exec env "+strings.ReplaceAll(t.command, "{dir}", shellQuote(data)))
	process.Stdout, process.Stderr = log, log
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
	process.WaitDelay = stopTimeout
	began := time.Now()
	if err := process.Start(); err != nil {
		end()
		return 0, nil, err
	}
	t.pids = []int{process.Process.Pid}

	starting, giveUp := context.WithCancelCause(ctx)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = process.Wait() // The state says more.
		giveUp(fmt.Errorf("the server ended: %s", process.ProcessState))
	}()
	stop = func() { end(); <-exited }
	answered, err := t.awaitAnswer(starting)
	if err != nil {
		stop()
		output, _ := os.ReadFile(log.Name())
		return 0, nil, fmt.Errorf("%w\n%s", err, output[max(0, len(output)-logTailSize):])
	}
	return answered.Sub(began), stop, nil
}

func (t *target) isListening() bool {
	socket, err := net.DialTimeout("tcp", t.address, time.Second)
	if err == nil {
		socket.Close()
	}
	return err == nil
}

// awaitAnswer returns the time at which a driver first got an answer to a query.
func (t *target) awaitAnswer(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("no answer on %s within %s", t.address, startTimeout))
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(startPollInterval) {
		if !t.isListening() {
			continue
		}
		session, err := t.connect("", false)
		if err != nil {
			continue
		}
		var release string
		err = session.Query("SELECT release_version FROM system.local").ScanContext(ctx, &release)
		answered := time.Now()
		session.Close()
		if err == nil {
			return answered, nil
		}
	}
	return time.Time{}, context.Cause(ctx)
}

// connect opens a session that sends its requests over one connection to each node.
// Unless it is busy, it does not hold a request back for others to share its write.
func (t *target) connect(keyspace string, busy bool) (*gocql.Session, error) {
	host, port, err := net.SplitHostPort(t.address)
	if err != nil {
		return nil, err
	}
	cluster := gocql.NewCluster(host)
	if cluster.Port, err = strconv.Atoi(port); err != nil {
		return nil, fmt.Errorf("bad port in %q", t.address)
	}
	cluster.Keyspace, cluster.ProtoVersion, cluster.NumConns = keyspace, 4, 1
	cluster.Consistency, cluster.Timeout = gocql.Quorum, requestTimeout
	if !busy {
		cluster.WriteCoalesceWaitTime = 0
	}
	// Reading the schema back after each change would be counted as the change's cost.
	cluster.Metadata.CacheMode = gocql.Disabled
	return cluster.CreateSession()
}
