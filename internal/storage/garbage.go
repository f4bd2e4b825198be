package storage

import (
	"math"
	"sync"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// backlog says when a table will next hold something to sweep.
type backlog struct {
	// reclaim is the earliest time at which data expires or is hidden by a partition or range tombstone.
	reclaim mutation.Seconds
	// purge is the earliest time of deletion among the tombstones.
	purge mutation.Seconds
}

var noBacklog = backlog{reclaim: math.MaxInt64, purge: math.MaxInt64}

func (b *backlog) note(v mutation.Version) {
	switch v.State {
	case mutation.Expiring:
		b.reclaim = min(b.reclaim, v.Time)
	case mutation.Deleted:
		b.purge = min(b.purge, v.Time)
	}
}

// garbageLog tells the sweeper what writes have done since it last looked. It
// is not stored: after a start, every table from before it is swept once.
type garbageLog struct {
	mu     sync.Mutex
	tables map[mutation.StorageID]backlog
	watch  *watch
}

// watch follows the writes to the partition that is being swept. A large one is
// swept in steps, and a write that lands behind them may be hidden by a
// tombstone, which then has to stay.
type watch struct {
	table mutation.StorageID
	key   mutation.Key
	// oldest is the lowest timestamp written since the sweep began. The partition's lock guards reading it.
	oldest mutation.Timestamp
}

// noteWrites is called once the mutations are visible, with their partitions still locked.
func (g *garbageLog) noteWrites(mutations []*mutation.Mutation) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range mutations {
		found := noBacklog
		m.EachVersion(found.note)
		if m.Deletion.Exists() || len(m.Ranges) > 0 {
			found.reclaim = math.MinInt64
		}
		g.addLocked(m.Table, found)
		if w := g.watch; w != nil && w.table == m.Table && w.key.Compare(m.Key) == 0 {
			m.EachVersion(func(v mutation.Version) { w.oldest = min(w.oldest, v.Timestamp) })
		}
	}
}

func (g *garbageLog) add(table mutation.StorageID, found backlog) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.addLocked(table, found)
}

func (g *garbageLog) addLocked(table mutation.StorageID, found backlog) {
	if found == noBacklog {
		return
	}
	if known, ok := g.tables[table]; ok {
		found = backlog{reclaim: min(found.reclaim, known.reclaim), purge: min(found.purge, known.purge)}
	} else if g.tables == nil {
		g.tables = map[mutation.StorageID]backlog{}
	}
	g.tables[table] = found
}

func (g *garbageLog) isDue(table mutation.StorageID, now, horizon mutation.Seconds) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	known, ok := g.tables[table]
	return ok && (known.reclaim <= now || known.purge < horizon)
}

func (g *garbageLog) forget(table mutation.StorageID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.tables, table)
}

func (g *garbageLog) setWatch(w *watch) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watch = w
}
