package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sibyldb/sibyl/sibyltest"
)

func TestComparesTwoServers(t *testing.T) {
	// Without a nodetool the queue cannot be swept, which must not keep the rest from being measured.
	list := names(usualWorkloads) + ",read@1,queue-swept,queue-head,read-narrow,read-wide,insert-spread"
	var out strings.Builder
	args := []string{
		"-a", sibyltest.Start(t).Addr(), "-a-name", "first", "-b", sibyltest.Start(t).Addr(),
		"-rows", "200", "-concurrency", "8", "-warmup", "0", "-workloads", list,
	}
	if err := run(t.Context(), args, &out, io.Discard); err == nil || strings.Count(err.Error(), "\n") != 1 || strings.Count(err.Error(), "queue-swept: ") != 2 {
		t.Errorf("only queue-swept should fail, on both servers: %v", err)
	}
	for name := range strings.SplitSeq(list, ",") {
		twoRates := regexp.MustCompile(`(?m)^\| ` + name + `( +\| -){3}( +\| [0-9.]+){2} +\|$`)
		if want := name != "queue-swept" && !strings.HasPrefix(name, "disk-"); twoRates.MatchString(out.String()) != want {
			t.Errorf("%s should have figures: %t, in:\n%s", name, want, &out)
		}
	}
}

func TestRoundsInFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last int
		slow := func(_ *client, i int) error { time.Sleep(10 * time.Millisecond); last = i; return nil }
		// The server does 100 a second, so the last of these waits about half a second for its turn.
		open, err := new(runner).drive(t.Context(), slow, plan{count: 100, concurrency: 1, rate: 200})
		if err != nil || open.p99.Round(10*time.Millisecond) != 500*time.Millisecond {
			t.Errorf("an open loop gave %+v, %v", open, err)
		}
		cut, err := new(runner).drive(t.Context(), slow, plan{first: 7, count: 100, concurrency: 1, limit: 45 * time.Millisecond})
		if err != nil || cut.operations != 5 || last != 11 {
			t.Errorf("a limited round gave %+v, %v, and ended at %d", cut, err, last)
		}
	})
}

func TestStoredBytesLeaveOutCommitLogs(t *testing.T) {
	dir := t.TempDir()
	for name, size := range map[string]int{"store/1.sst": 1, "store/2.log": 10, "data/t/Data.db": 100, "commitlog/segment_cdc.idx": 1000} {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, make([]byte, size), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	if got, err := (&target{folders: []string{dir}}).storedBytes(); got != 101 || err != nil {
		t.Errorf("got %d bytes, %v", got, err)
	}
}

func TestReadUsage(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("usage comes from /proc")
	}
	got, err := readUsage(os.Getpid())
	if err != nil || got.resident < 1<<20 || got.resident > 1<<32 {
		t.Errorf("usage of this process = %+v, %v", got, err)
	}
}
