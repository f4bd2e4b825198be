package cli

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestScrubGivesUpOnlyWhatItIsToldTo(t *testing.T) {
	t.Parallel()
	const rows = 100
	n := startOnDisk(t, 1)[0]
	n.run(keyspaceWith(1) + "; CREATE TABLE k.t (id int PRIMARY KEY, v text); CREATE TABLE k.other (id int PRIMARY KEY)")
	n.nodetool("flush", 0)
	for id := range rows {
		n.run("INSERT INTO k.t (id, v) VALUES (?, ?)", id, strings.Repeat(rand.Text(), 100))
	}
	n.nodetool("flush", 0)
	n.nodetool("verify", 0, `^Data files checked: \d+, damaged: 0$`)

	files, err := filepath.Glob(filepath.Join(n.config.DataDir, "store", "*.sst"))
	if err != nil {
		t.Fatal(err)
	}
	path := slices.Max(files)
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	data[len(data)/2] ^= 1
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}

	const tokens = `^  k\.t, tokens -?\d+ to -?\d+: `
	n.nodetool("verify k t", 1, "^Damaged: "+regexp.QuoteMeta(path), tokens+"has no other replica", "nodetool scrub")
	n.nodetool("scrub k other", 1, tokens+"has no other replica")
	n.nodetool("scrub k t", 0, tokens+"given up", "No damage is left")
	n.nodetool("verify", 0, "damaged: 0$")
	if left := len(n.rows("SELECT id FROM k.t")); left == rows || left < rows*3/4 {
		t.Errorf("%d of %d rows are left", left, rows)
	}
}
