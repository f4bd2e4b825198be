//go:build unix

package process

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

// terminal is a shell on a pseudo-terminal, which answers none of a terminal's queries.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	file   *os.File
	unread string
}

func openTerminal(t *testing.T, n *node, home string) *terminal {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := command(ctx, t, "shell", "--no-color", n.addr.Addr().String(), strconv.Itoa(int(n.addr.Port())))
	cmd.Env = []string{"HOME=" + home, "TERM=xterm"}
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 160})
	must(t, err)
	t.Cleanup(func() { file.Close() })
	term := &terminal{t: t, cmd: cmd, file: file}
	term.press("", "Use HELP for help.", "cqlsh> ")
	return term
}

// press types keys, and reads until each phrase has come, in order.
func (term *terminal) press(keys string, phrases ...string) {
	term.t.Helper()
	_, err := term.file.WriteString(keys)
	must(term.t, err)
	buffer := make([]byte, 4096)
	for _, phrase := range phrases {
		for !strings.Contains(term.unread, phrase) {
			n, err := term.file.Read(buffer)
			if term.unread += string(buffer[:n]); err != nil {
				term.t.Fatalf("no %q after %q, but %q: %v", phrase, keys, term.unread, err)
			}
		}
		_, term.unread, _ = strings.Cut(term.unread, phrase)
	}
}

// The editor turns bracketed paste on while it reads, and off when it has a statement.
const editing, accepted = "\x1b[?2004h", "\x1b[?2004l"

// enter types a statement's last keys, and waits for its output and then for the editor.
func (term *terminal) enter(keys string, phrases ...string) {
	term.t.Helper()
	term.press(keys+"\r", append(append([]string{accepted}, phrases...), editing)...)
}

func TestShellOnATerminal(t *testing.T) {
	t.Parallel()
	n, home := start(t, "--in-memory"), t.TempDir()
	term := openTerminal(t, n, home)
	term.enter("CREATE KEYSPACE k WITH replication =\r{'class': 'SimpleStrategy', 'replication_factor': 1}; USE k;")
	term.press("", "cqlsh:k> ")
	term.enter("CREATE TABLE people (id int PRIMARY KEY, nickname text);")
	term.enter("ins\t into peo\t (id, nick\t) values (1, 'é日本'); INSERT INTO people (id, nickname) VALUES (2, blobAsText(0x1b5b324a));")
	term.enter("PAGING 1", "Page size: 1")
	term.press("SELECT * FROM people;\r", accepted, "é日本", "---MORE---")
	term.press(" ", `\x1b[2J`, "---MORE---")
	term.press("q", "(2 rows)", editing)
	term.press("TRUNCATE people", "TRUNCATE")
	term.press("\x03", accepted, editing)
	term.press("LOGIN ann\r", "Password: ")
	term.press("hunter2\r", editing, "ann@cqlsh:k> ")
	term.enter("LOGIN bob 'hunter2'")
	term.enter("SELECT count(*) FROM k.people;", "     2")
	term.press("\x04", accepted)
	must(t, term.cmd.Wait())

	if history, _ := os.ReadFile(filepath.Join(home, ".sibyl_history")); strings.Contains(string(history), "hunter2") {
		t.Errorf("the history has a password:\n%s", history)
	}
	term = openTerminal(t, n, home)
	term.enter("\x1b[A", "     2")
	must(t, term.cmd.Process.Signal(syscall.SIGTERM))
	term.press("", "interrupted")
	if err := term.cmd.Wait(); term.cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("SIGTERM gives %v", err)
	}
}

func TestShellAsAHealthCheck(t *testing.T) {
	t.Parallel()
	n, link := start(t, "--in-memory"), filepath.Join(t.TempDir(), "cqlsh")
	must(t, os.Symlink(binary, link))
	check := exec.CommandContext(t.Context(), link, "-u", "cassandra", "-p", "cassandra", "-e", "describe keyspaces")
	check.Env = []string{"CQLSH_HOST=" + n.addr.Addr().String(), "CQLSH_PORT=" + strconv.Itoa(int(n.addr.Port()))}
	if output, err := check.CombinedOutput(); err != nil || !strings.Contains(string(output), "system_schema") {
		t.Errorf("got %v and %q", err, output)
	}
}
