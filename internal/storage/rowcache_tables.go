package storage

import (
	"math"
	"strconv"
	"sync/atomic"

	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

// An entry is small, unless its table asks for more with rows_per_partition.
const (
	smallEntryRows  = 8
	smallEntryBytes = 4 << 10
	largeEntryBytes = chunkBytes / 2
)

// cachedTables are the tables that set rows_per_partition.
type cachedTables struct {
	// tables is replaced, never changed.
	tables atomic.Pointer[map[mutation.StorageID]*cachedTable]
}

type cachedTable struct {
	rows           int
	hits, requests atomic.Uint64
}

// table returns nil for any other table.
func (c *cachedTables) table(id mutation.StorageID) *cachedTable {
	if tables := c.tables.Load(); tables != nil {
		return (*tables)[id]
	}
	return nil
}

// Follow tells the store of the present schema. Calls must not overlap.
func (s *Store) Follow(catalog *schema.Catalog) {
	if s.catalog.Swap(catalog) == catalog {
		return
	}
	next := map[mutation.StorageID]*cachedTable{}
	for table := range catalog.RowTables() {
		if rows, known := rowsToCache(table), s.cache.table(table.Storage); known != nil && known.rows == rows {
			next[table.Storage] = known
		} else if rows > 0 {
			next[table.Storage] = &cachedTable{rows: rows}
		}
	}
	s.cache.tables.Store(&next)
}

func rowsToCache(table *schema.Table) int {
	switch setting := table.Options.Caching["rows_per_partition"]; setting {
	case "NONE":
		return 0
	case "ALL":
		return math.MaxInt
	default:
		rows, _ := strconv.Atoi(setting) // The schema has checked it.
		return rows
	}
}

// RowCacheHits counts the reads of one of a table's partitions since it set rows_per_partition,
// and those of them that the cache alone answered. Both are 0 for any other table.
func (s *Store) RowCacheHits(table mutation.StorageID) (hits, requests uint64) {
	if cached := s.cache.table(table); cached != nil {
		hits = cached.hits.Load()
		return hits, cached.requests.Load()
	}
	return 0, 0
}
