package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

const (
	startTimeout = 5 * time.Minute
	// startPollInterval is the precision of the time that a server takes to start.
	startPollInterval = time.Millisecond
	// logTailSize is how much of a server's output is shown if it does not start.
	logTailSize = 2000
)

// useOwnSibyl builds Sibyl in dir, and makes t run it on free ports.
func (t *target) useOwnSibyl(ctx context.Context, s settings, dir string) error {
	binary := filepath.Join(dir, "sibyl")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/sibyldb/sibyl/cmd/sibyl")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building Sibyl: %w\n%s", err, output)
	}
	t.command = shellQuote(binary) + " serve --data {dir} --listen {host}"
	if s.nodes > 1 {
		t.command += " --seeds {seed}"
	}
	for _, flag := range []string{"--http-port", "--gossip-port", "--storage-port", "--port"} {
		listener, err := net.Listen("tcp", net.JoinHostPort(s.listen, "0"))
		if err != nil {
			return err
		}
		defer listener.Close()
		t.address = listener.Addr().String()
		t.command += fmt.Sprint(" ", flag, " ", listener.Addr().(*net.TCPAddr).Port)
	}
	err := t.locate(t.address, s.nodes)
	t.nodetool = fmt.Sprint(shellQuote(binary), " nodetool -p ", t.port)
	return err
}

// start runs one node after another with their files in dir, and returns how long
// they took to answer a query. The caller must call stop, even if it fails.
func (t *target) start(ctx context.Context, dir string) (took time.Duration, stop func(), err error) {
	life, end := context.WithCancel(ctx)
	exited := make(chan struct{}, len(t.hosts))
	started := 0
	stop = func() {
		end()
		for range started {
			<-exited
		}
	}
	for _, host := range t.hosts {
		folder := filepath.Join(dir, host)
		began := time.Now()
		process, err := t.launch(life, host, folder)
		if err != nil {
			return 0, stop, err
		}
		started++
		starting, giveUp := context.WithCancelCause(ctx)
		go func() {
			_ = process.Wait() // The state says more.
			giveUp(fmt.Errorf("the server ended: %s", process.ProcessState))
			exited <- struct{}{}
		}()
		answered, err := t.awaitAnswer(starting, host)
		if err != nil {
			output, _ := os.ReadFile(folder + ".log")
			return 0, stop, fmt.Errorf("%w\n%s", err, output[max(0, len(output)-logTailSize):])
		}
		took += answered.Sub(began)
	}
	return took, stop, nil
}

// launch starts a node that is killed when ctx ends.
func (t *target) launch(ctx context.Context, host, folder string) (*exec.Cmd, error) {
	if t.isListening(host) {
		return nil, fmt.Errorf("another server is already listening on port %d of %s", t.port, host)
	}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, err
	}
	log, err := os.Create(folder + ".log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := strings.NewReplacer("{dir}", shellQuote(folder), "{host}", host, "{seed}", t.hosts[0]).Replace(t.command)
	// The shell and env replace themselves, so the process that is measured is the server.
	process := exec.CommandContext(ctx, "sh", "-c", "exec env "+command)
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return nil, err
	}
	if t.folders = append(t.folders, folder); runtime.GOOS == "linux" {
		t.pids = append(t.pids, process.Process.Pid)
	}
	return process, nil
}

func (t *target) isListening(host string) bool {
	socket, err := net.DialTimeout("tcp", net.JoinHostPort(host, strconv.Itoa(t.port)), time.Second)
	if err == nil {
		socket.Close()
	}
	return err == nil
}

// awaitAnswer returns the time at which a driver first got an answer to a query.
func (t *target) awaitAnswer(ctx context.Context, host string) (time.Time, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("no answer from %s within %s", host, startTimeout))
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(startPollInterval) {
		if !t.isListening(host) {
			continue
		}
		session, err := t.connect(host, "", false)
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
