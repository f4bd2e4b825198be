package sibyl

import (
	"bytes"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestMemoryIsDividedWithRoomToSpare(t *testing.T) {
	for memory := int64(128 << 20); memory <= 64<<30; memory += memory / 3 {
		config := Config{Memory: memory}
		if store, heap := config.storageMemory(), config.HeapLimit(); store < memory/16 || store > heap*2/3 && heap+store > memory || heap >= memory {
			t.Errorf("of %d MiB, storage has %d and the heap %d", memory>>20, store>>20, heap>>20)
		}
	}
}

func TestCacheIsLentAtOnceAndTakenBackInSteps(t *testing.T) {
	const limit, step = 300, 10
	for _, test := range []struct {
		live        int64
		loans, want int
	}{
		{100, 0, 0}, {200, 0, 0}, {201, 0, 1}, {245, 2, 7}, {1000, 0, 12}, {190, 5, 5}, {179, 5, 4}, {0, 5, 4},
	} {
		if got := loansFor(test.live, limit, step, test.loans); got != test.want {
			t.Errorf("with %d live and %d loans: got %d, want %d", test.live, test.loans, got, test.want)
		}
	}
}

// Together the results are several times their budget, so reads are stopped and run again, and buffers change hands.
func TestLargeResultsAreWholeInLittleMemory(t *testing.T) {
	const readers, rows = 12, 24
	n := startNode(t, onDisk(vfs.NewMem(), createKeyspace+"CREATE TABLE k.t (p int, c int, v blob, PRIMARY KEY (p, c));"))
	defer n.stop()
	value := func(c int) []byte { return bytes.Repeat([]byte{byte(c)}, 100_000) }
	for c := range rows {
		must(t, n.session.Query("INSERT INTO k.t (p, c, v) VALUES (1, ?, ?)", c, value(c)).Exec())
	}
	const plain, merged = "SELECT v FROM k.t WHERE p = 1", "SELECT v FROM k.t WHERE p IN (1, 2) ORDER BY c"
	var reading sync.WaitGroup
	for i := range readers {
		reading.Go(func() {
			pageSize := []int{1 << 30, 0, 0}[i%3]
			found := n.session.Query([]string{plain, plain, merged}[i%3]).PageSize(pageSize).Iter()
			if isWhole := found.NumRows() == rows; isWhole == (pageSize > 0) {
				t.Errorf("with a page size of %d, the first page has %d rows", pageSize, found.NumRows())
			}
			count := 0
			for v := []byte(nil); found.Scan(&v) && bytes.Equal(v, value(count)); {
				count++
			}
			if err := found.Close(); err != nil || count != rows {
				t.Errorf("reader %d got %d right rows (error %v)", i, count, err)
			}
		})
	}
	reading.Wait()
}
