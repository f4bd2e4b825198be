package storage

import (
	"bytes"
	"sort"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// Files lists the SSTables of one moment. Tables share them.
type Files struct{ levels [][]pebble.SSTableInfo }

// Files returns the SSTables that reads use now.
func (s *Store) Files() (Files, error) {
	levels, err := s.db.SSTables()
	return Files{levels}, err
}

// Count returns how many SSTables span some of a table's tokens. A read of those has to look into each.
func (f Files) Count(table mutation.StorageID, tokens mutation.TokenRange) (count int) {
	lower, upper := scanBounds(&mutation.Read{Table: table, Tokens: tokens})
	for level, files := range f.levels {
		reaches := func(i int) bool { return bytes.Compare(files[i].Largest.UserKey, lower) >= 0 }
		isPast := func(i int) bool { return bytes.Compare(files[i].Smallest.UserKey, upper) >= 0 }
		if level > 0 {
			count += sort.Search(len(files), isPast) - sort.Search(len(files), reaches)
			continue
		}
		// Only the first level's files overlap.
		for i := range files {
			if reaches(i) && !isPast(i) {
				count++
			}
		}
	}
	return count
}

// TableUsage returns about how many bytes of the SSTables are a table's.
func (s *Store) TableUsage(table mutation.StorageID) (uint64, error) {
	return s.db.EstimateDiskUsage(tableBounds(table))
}

// Activity is the state of the store that all tables share. Its counts are since it was opened.
type Activity struct {
	SSTables      int64  `json:"sstables"`
	MemtableBytes uint64 `json:"memtable_bytes"`
	Flushes       int64  `json:"flushes"`

	// Running counts the compactions under way, and Waiting the levels that are over their size.
	Running int64 `json:"running"`
	Waiting int64 `json:"waiting"`
	// DebtBytes is about how much is still to be compacted.
	DebtBytes      uint64        `json:"debt_bytes"`
	Compactions    int64         `json:"compactions"`
	Aborted        int64         `json:"aborted"`
	CompactedBytes uint64        `json:"compacted_bytes"`
	CompactionTime time.Duration `json:"compaction_time"`

	CacheHits   int64 `json:"cache_hits"`
	CacheMisses int64 `json:"cache_misses"`
}

// Activity returns what Pebble reports.
func (s *Store) Activity() Activity {
	m := s.db.Metrics()
	a := Activity{
		MemtableBytes: m.MemTable.Size, Flushes: m.Flush.Count, CacheHits: m.BlockCache.Hits, CacheMisses: m.BlockCache.Misses,
		Running: m.Compact.NumInProgress, DebtBytes: m.Compact.EstimatedDebt, Compactions: m.Compact.Count,
		Aborted: m.Compact.CancelledCount + m.Compact.FailedCount, CompactionTime: m.Compact.Duration,
	}
	for _, level := range m.Levels {
		a.SSTables, a.CompactedBytes = a.SSTables+level.TablesCount, a.CompactedBytes+level.TableBytesRead
		if level.Score > 0 {
			a.Waiting++
		}
	}
	return a
}
