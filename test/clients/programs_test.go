//go:build clients

package clients

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// patience is how long a client's checks may take before they count as hung.
	patience    = 2 * time.Minute
	readyPrefix = "Sibyl is ready for CQL clients on "
)

// TestPrograms runs each language's checks against the real binary. They take
// turns, since the drivers' default timeouts are short for a busy machine.
func TestPrograms(t *testing.T) {
	to := newTarget(t, startBinary)
	for _, program := range []struct{ name, dir, command string }{
		{"cqlsh", "python", "../.venv/bin/pytest -q test_cqlsh.py"},
		{"python", "python", "../.venv/bin/pytest -q test_driver.py"},
		{"node", "node", "node --test-reporter=spec driver.test.js"},
		{"java", "java", "mvn --batch-mode --quiet test"},
	} {
		t.Run(program.name, func(t *testing.T) {
			eachRoute(t, to, func(t *testing.T, to target) { runProgram(t, to, program.dir, program.command) })
		})
	}
}

func runProgram(t *testing.T, to target, dir, command string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	words := strings.Fields(command)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(),
		fmt.Sprint("CQL_HOST=", to.addr.Addr()), fmt.Sprint("CQL_PORT=", to.addr.Port()), "CQL_KEYSPACE="+to.keyspace)
	cmd.WaitDelay = time.Second // A killed program's children may still hold its output open.
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v (test/clients/run installs what it needs)\n%s", command, err, output)
	}
}

// startBinary builds Sibyl, serves on a free port and returns the address. When
// the test ends, the server must stop cleanly on SIGTERM.
func startBinary(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "sibyl")
	if output, err := exec.Command("go", "build", "-o", binary, "../../cmd/sibyl").CombinedOutput(); err != nil {
		t.Fatalf("building Sibyl: %v\n%s", err, output)
	}

	server := exec.Command(binary, "serve", "--data", t.TempDir(), "--port", "0")
	server.Stderr = os.Stderr
	stdout, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	killIfHung := func() *time.Timer { return time.AfterFunc(patience, func() { _ = server.Process.Kill() }) }
	t.Cleanup(func() {
		defer killIfHung().Stop()
		must(t, server.Process.Signal(syscall.SIGTERM))
		must(t, server.Wait())
	})

	defer killIfHung().Stop()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	address, isReady := strings.CutPrefix(strings.TrimSpace(line), readyPrefix)
	if !isReady {
		t.Fatalf("Sibyl printed %q in place of its ready line: %v", line, err)
	}
	return address
}
