package storage

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/sibyldb/sibyl/internal/mutation"
)

func TestALullFlushesTheMemtable(t *testing.T) {
	f := newFixture(t)
	const valueBytes = 64 << 10
	for i := range lullBytes / valueBytes {
		row := rows(i, i+1, live(1))
		row[0].Cells[0].Value = make([]byte, valueBytes)
		rand.Read(row[0].Cells[0].Value)
		f.write(mutation.Partition{Rows: row})
	}
	for deadline := time.Now().Add(time.Minute); f.db.Metrics().Total().TablesSize < lullBytes; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("some rows are still only in the memtable")
		}
	}
}
