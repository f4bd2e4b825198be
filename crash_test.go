package sibyl

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sibyldb/sibyl/internal/storage/disktest"
)

// powerLoss returns what the disk could hold after losing power now: none of the unsynced bytes, or some.
func powerLoss(disk *vfs.MemFS, rng *rand.Rand) *vfs.MemFS {
	return disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(2), RNG: rng})
}

const crashSchema = createKeyspace + `
	CREATE TABLE k.rows (id int, n int, padding text, PRIMARY KEY (id, n));
	CREATE TABLE k.copies (id int, n int, PRIMARY KEY (id, n));
	CREATE TABLE k.counts (id int PRIMARY KEY, n counter);
	CREATE TABLE k.registers (id int PRIMARY KEY, n int);
	CREATE TABLE k.growing (id int PRIMARY KEY);
	INSERT INTO k.registers (id, n) VALUES (0, 0);`

// A crashWriter makes numbered writes, one after another.
type crashWriter struct {
	name  string
	write func(session *gocql.Session, n int) error
	// stored returns how many of its writes a node holds, and fails if it holds part of one.
	stored       func(*testNode) int
	acknowledged atomic.Int64
}

func (n *testNode) number(statement string) int {
	n.t.Helper()
	return append(column[int](n.t, n.session.Query(statement)), 0)[0]
}

// sequence returns the length of a partition, which must hold the numbers from 0 up.
func (n *testNode) sequence(table string, id int) int {
	n.t.Helper()
	numbers := column[int](n.t, n.session.Query("SELECT n FROM k."+table+" WHERE id = ?", id))
	if last := len(numbers) - 1; last >= 0 && numbers[last] != last {
		n.t.Fatalf("partition %d of %s has a gap: %v", id, table, numbers)
	}
	return len(numbers)
}

const insertRow = "INSERT INTO k.rows (id, n, padding) VALUES (?, ?, ?)"

// padding makes a write span several of the disk's blocks, so that a crash can tear it.
var padding = strings.Repeat("x", 6000)

func insertWriter(id int) *crashWriter {
	return &crashWriter{
		name:   "inserts",
		write:  func(s *gocql.Session, n int) error { return s.Query(insertRow, id, n, "").Exec() },
		stored: func(n *testNode) int { return n.sequence("rows", id) },
	}
}

func batchWriter(id int) *crashWriter {
	return &crashWriter{
		name: "batches",
		write: func(s *gocql.Session, n int) error {
			return s.Batch(gocql.LoggedBatch).Query(insertRow, id, n, padding).Query("INSERT INTO k.copies (id, n) VALUES (?, ?)", -id, n).Exec()
		},
		stored: func(n *testNode) int {
			rows, copies := n.sequence("rows", id), n.sequence("copies", -id)
			if rows != copies {
				n.t.Fatalf("batches left %d rows and %d copies", rows, copies)
			}
			return rows
		},
	}
}

func crashWriters() []*crashWriter {
	return []*crashWriter{insertWriter(1), insertWriter(2), batchWriter(3), batchWriter(4), {
		name: "increments",
		write: func(s *gocql.Session, _ int) error {
			return s.Query("UPDATE k.counts SET n = n + 1 WHERE id = 0").Exec()
		},
		stored: func(n *testNode) int { return n.number("SELECT n FROM k.counts WHERE id = 0") },
	}, {
		name: "conditional writes",
		write: func(s *gocql.Session, n int) error {
			applied, err := s.Query("UPDATE k.registers SET n = ? WHERE id = 0 IF n = ?", n+1, n).ScanCAS(new(int))
			if err == nil && !applied {
				return errors.New("not applied")
			}
			return err
		},
		stored: func(n *testNode) int { return n.number("SELECT n FROM k.registers WHERE id = 0") },
	}, {
		name: "schema changes",
		write: func(s *gocql.Session, n int) error {
			return s.Query(fmt.Sprintf("ALTER TABLE k.growing ADD c%d int", n)).Exec()
		},
		stored: func(n *testNode) int {
			return n.number("SELECT count(*) FROM system_schema.columns WHERE keyspace_name = 'k' AND table_name = 'growing'") - 1
		},
	}}
}

// crash is a disk after a power loss, and the bounds on how many of each writer's writes it holds.
type crash struct {
	disk        *vfs.MemFS
	least, most []int
}

func crashNow(disk *vfs.MemFS, rng *rand.Rand, writers []*crashWriter) (c crash) {
	for _, w := range writers {
		c.least = append(c.least, int(w.acknowledged.Load()))
	}
	c.disk = powerLoss(disk, rng)
	for _, w := range writers {
		c.most = append(c.most, int(w.acknowledged.Load())+1)
	}
	return c
}

// beforeEachChange returns a disk that calls hook, one call at a time, before each change or sync.
func beforeEachChange(disk vfs.FS, hook func()) vfs.FS {
	var mu sync.Mutex
	return disktest.Wrap(disk, func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			mu.Lock()
			defer mu.Unlock()
			hook()
		}
		return nil
	})
}

// writeAll runs the writers at once, with flushes and compactions among them.
func writeAll(n *testNode, writers []*crashWriter) {
	const writesEach = 40
	var group sync.WaitGroup
	for i, w := range writers {
		group.Go(func() {
			for number := range writesEach {
				err := w.write(n.session, number)
				w.acknowledged.Add(1)
				if err == nil && i == 0 && number%15 == 14 {
					err = n.session.Query("CALL compact()").Exec()
				}
				if err != nil {
					n.t.Errorf("%s: %v", w.name, err)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestAcknowledgedWritesSurvivePowerLoss(t *testing.T) {
	// changesPerCrash spreads about a dozen crashes over a run.
	const changesPerCrash = 40
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			disk, rng, writers := vfs.NewCrashableMem(), rand.New(rand.NewPCG(seed, 0)), crashWriters()
			var crashes []crash
			n := startNode(t, onDisk(beforeEachChange(disk, func() {
				if rng.IntN(changesPerCrash) == 0 {
					crashes = append(crashes, crashNow(disk, rng, writers))
				}
			}), crashSchema))
			writeAll(n, writers)
			last := crashNow(disk, rand.New(rand.NewPCG(seed, 1)), writers)
			n.stop()
			for _, c := range append(crashes, last) {
				n := startNode(t, onDisk(c.disk, crashSchema))
				for i, w := range writers {
					if got := w.stored(n); got < c.least[i] || got > c.most[i] {
						t.Errorf("%d %s survived, want %d to %d", got, w.name, c.least[i], c.most[i])
					}
				}
				n.stop()
			}
		})
	}
}

func TestPowerLossDuringTheFirstStart(t *testing.T) {
	// None of these statements can run twice unnoticed.
	const script = createKeyspace + `
		USE k;
		CREATE TABLE counts (id int PRIMARY KEY, n counter);
		UPDATE counts SET n = n + 1 WHERE id = 0;
		UPDATE counts SET n = n + 1 WHERE id = 0;
		CREATE TABLE lists (id int PRIMARY KEY, l list<int>);
		UPDATE lists SET l = l + [1] WHERE id = 0;
		UPDATE lists SET l = l + [2] WHERE id = 0 IF EXISTS;`
	disk, rng := vfs.NewCrashableMem(), rand.New(rand.NewPCG(*seeds, 0))
	var crashes []*vfs.MemFS
	startNode(t, onDisk(beforeEachChange(disk, func() { crashes = append(crashes, powerLoss(disk, rng)) }), script)).stop()
	for i, crashed := range crashes {
		t.Run(fmt.Sprint("before change ", i), func(t *testing.T) {
			n := startNode(t, onDisk(crashed, script))
			defer n.stop()
			count, list := n.number("SELECT n FROM k.counts"), slices.Concat(column[[]int](t, n.session.Query("SELECT l FROM k.lists"))...)
			if count != 2 || !slices.Equal(list, []int{1, 2}) {
				t.Errorf("the count is %d and the list %v, want 2 and [1 2]", count, list)
			}
		})
	}
}
