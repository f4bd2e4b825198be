package process

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var rounds = flag.Int("rounds", 2, "the `number` of times to kill the node")

const writers = 32

func valueOf(writer, n int) string { return fmt.Sprint(writer, strings.Repeat("-", 200), n) }

// writeUntilKilled kills the node once it has acknowledged enough writes. Each
// writer adds rows to its own partition, and counts in acknowledged how many it has.
func writeUntilKilled(n *node, enough int64, acknowledged *[writers]int) {
	session := n.connect()
	defer session.Close()
	var total atomic.Int64
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			for next := &acknowledged[writer]; ; *next++ {
				err := session.Query("INSERT INTO k.t (writer, n, v) VALUES (?, ?, ?)", writer, *next, valueOf(writer, *next)).Exec()
				if err != nil {
					if total.Load() < enough {
						n.t.Errorf("a write failed before the kill: %v", err)
					}
					return
				}
				if total.Add(1) == enough {
					n.kill()
				}
			}
		})
	}
	group.Wait()
}

func requireWrites(n *node, acknowledged *[writers]int) {
	session := n.connect()
	defer session.Close()
	for writer, want := range acknowledged {
		iter := session.Query("SELECT v FROM k.t WHERE writer = ?", writer).Iter()
		found := 0
		for value := ""; iter.Scan(&value) && value == valueOf(writer, found); {
			found++
		}
		must(n.t, iter.Close())
		if found < want {
			n.t.Fatalf("writer %d lost write %d of the %d that were acknowledged", writer, found, want)
		}
	}
}

func TestKillLosesNoAcknowledgedWrite(t *testing.T) {
	// With the least memory, some kills come during a flush.
	flags := []string{"--data", t.TempDir(), "--memory", "64MiB", "--init", writeFile(t, t.TempDir(), "schema.cql",
		createKeyspace+"CREATE TABLE k.t (writer int, n int, v text, PRIMARY KEY (writer, n));")}
	rng := rand.New(rand.NewPCG(1, 0))
	var acknowledged [writers]int
	n := start(t, flags...)
	for range *rounds {
		if writeUntilKilled(n, 1000+rng.Int64N(10_000), &acknowledged); t.Failed() {
			return
		}
		n = start(t, flags...)
		requireWrites(n, &acknowledged)
	}
	total := 0
	for _, count := range acknowledged {
		total += count
	}
	t.Logf("%d acknowledged writes survived %d kills", total, *rounds)
}
