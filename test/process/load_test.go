package process

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	loaders = 8
	// stride is the number of rows that counts as progress.
	stride = 200
)

// load writes new rows, and reads each back, until it is stopped. A request that fails fails the test.
type load struct {
	t        *testing.T
	rows     atomic.Int64
	stopping atomic.Bool
	group    sync.WaitGroup
	// took has, for each writer, the time that each of its rows took.
	took [loaders][]time.Duration
}

func startLoad(t *testing.T, session *gocql.Session, level gocql.Consistency) *load {
	l := &load{t: t}
	for writer := range loaders {
		l.group.Go(func() {
			for n := 0; !l.stopping.Load(); n++ {
				began := time.Now()
				if err := writeAndRead(session, level, writer, n); err != nil {
					t.Errorf("row %d of writer %d: %v", n, writer, err)
					l.stopping.Store(true)
					return
				}
				l.took[writer] = append(l.took[writer], time.Since(began))
				l.rows.Add(1)
			}
		})
	}
	t.Cleanup(l.halt)
	l.awaitProgress()
	return l
}

func writeAndRead(session *gocql.Session, level gocql.Consistency, writer, n int) error {
	want, got := valueOf(writer, n), ""
	if err := session.Query("INSERT INTO k.t (writer, n, v) VALUES (?, ?, ?)", writer, n, want).Consistency(level).Exec(); err != nil {
		return fmt.Errorf("the write failed: %w", err)
	}
	if err := session.Query("SELECT v FROM k.t WHERE writer = ? AND n = ?", writer, n).Consistency(level).Scan(&got); err != nil {
		return fmt.Errorf("the read failed: %w", err)
	}
	if got != want {
		return fmt.Errorf("read %q after writing %q", got, want)
	}
	return nil
}

func (l *load) awaitProgress() {
	l.t.Helper()
	goal := l.rows.Load() + stride
	eventually(l.t, func() error {
		if l.stopping.Load() {
			l.t.FailNow()
		}
		if rows := l.rows.Load(); rows < goal {
			return fmt.Errorf("the load is stuck at %d rows", rows)
		}
		return nil
	})
}

func (l *load) halt() {
	l.stopping.Store(true)
	l.group.Wait()
}

// stop lets the load go on a little, and ends it.
func (l *load) stop() {
	l.t.Helper()
	l.awaitProgress()
	l.halt()
	took := slices.Concat(l.took[:]...)
	slices.Sort(took)
	l.t.Logf("%d rows were written and read back: median %v, 99th percentile %v, slowest %v",
		len(took), took[len(took)/2], took[len(took)*99/100], took[len(took)-1])
}

// requireRows checks that a scan finds all that a stopped load wrote.
func (l *load) requireRows(session *gocql.Session, level gocql.Consistency) {
	l.t.Helper()
	iter := session.Query("SELECT writer, n, v FROM k.t").Consistency(level).Iter()
	var found int64
	var writer, n int
	for value := ""; iter.Scan(&writer, &n, &value); {
		if n < len(l.took[writer]) && value == valueOf(writer, n) {
			found++
		}
	}
	must(l.t, iter.Close())
	if found != l.rows.Load() {
		l.t.Errorf("%d rows are left of the %d that were acknowledged", found, l.rows.Load())
	}
}
