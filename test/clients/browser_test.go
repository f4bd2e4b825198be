//go:build clients

package clients

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sibyldb/sibyl"
)

// TestBrowser opens a node's page in Chromium, and then a page of another origin that tries to read it.
func TestBrowser(t *testing.T) {
	node, err := sibyl.Start(t.Context(), sibyl.Config{InMemory: true, HTTP: true, InitCQL: `
		CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
		CREATE TABLE shop.carts (id int PRIMARY KEY, total int);
		INSERT INTO shop.carts (id, total) VALUES (1, 2)`})
	must(t, err)
	defer node.Close()
	url := "http://" + node.HTTPAddr().String() + "/"
	document, log := browse(t, url)
	for _, want := range []string{"<b>1 of 1</b>", "16 tokens", "<code>shop.carts</code>", "Bytes in a partition", `class="chebotko`} {
		if !strings.Contains(document, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	if strings.Contains(log, ":CONSOLE") {
		t.Errorf("the browser complains:\n%s", log)
	}

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><iframe src="%[1]s"></iframe><script>
			fetch("%[1]smetrics").then(() => "read", () => "refused").then(outcome => document.title = "fetch " + outcome)</script>`, url)
	}))
	defer other.Close()
	if document, log = browse(t, other.URL); !strings.Contains(document, "<title>fetch refused</title>") || !strings.Contains(log, "frame-ancestors") {
		t.Errorf("another origin was not refused both ways:\n%s\n%s", document, log)
	}
}

func browse(t *testing.T, url string) (document, log string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--user-data-dir=" + t.TempDir(), "--enable-logging=stderr", "--virtual-time-budget=5000", "--dump-dom", url,
	}
	// Chromium does not start as root with its sandbox.
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	var messages strings.Builder
	browser := exec.CommandContext(ctx, "chromium", args...)
	browser.Stderr = &messages
	output, err := browser.Output()
	if err != nil {
		t.Fatalf("chromium, which must be on PATH: %v\n%s", err, messages.String())
	}
	return string(output), messages.String()
}
