package storage

import (
	"container/list"
	"maps"
	"math"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

const (
	// The row cache may grow to this fraction of Config.Memory, beside Pebble's cache.
	rowCacheShare = 8
	cacheShards   = 16
)

// rowCache holds the first rows of partitions that were lately read, for the tables that ask for it.
//
// It is never stale. An entry is made with its partition locked against writes,
// and a write, which holds that lock too, drops the entry before it becomes visible.
// A deletion of many partitions holds filling instead.
type rowCache struct {
	// tables is nil while no table asks for the cache. The map is replaced, never changed.
	tables atomic.Pointer[map[mutation.StorageID]*cachedTable]
	// filling is held, shared, while an entry is made.
	filling    sync.RWMutex
	shardLimit int
	shards     [cacheShards]cacheShard
}

type cachedTable struct {
	// rows is the table's rows_per_partition.
	rows           int
	isView         bool
	hits, requests atomic.Uint64
}

// cacheKey has no partition key, so partitions whose tokens collide take turns.
type cacheKey struct {
	table mutation.StorageID
	token int64
}

type cacheShard struct {
	mu      sync.Mutex
	entries map[cacheKey]*list.Element
	// recent holds each *cacheEntry, the last one used first.
	recent list.List
	bytes  int
}

func (c *rowCache) table(id mutation.StorageID) *cachedTable {
	if tables := c.tables.Load(); tables != nil {
		return (*tables)[id]
	}
	return nil
}

func (c *rowCache) shard(key cacheKey) *cacheShard { return &c.shards[uint64(key.token)%cacheShards] }

func (c *rowCache) get(key cacheKey) *cacheEntry {
	shard := c.shard(key)
	shard.mu.Lock()
	defer shard.mu.Unlock()
	element := shard.entries[key]
	if element == nil {
		return nil
	}
	shard.recent.MoveToFront(element)
	return element.Value.(*cacheEntry)
}

func (c *rowCache) put(entry *cacheEntry) {
	shard := c.shard(entry.cacheKey)
	shard.mu.Lock()
	defer shard.mu.Unlock()
	if shard.drop(entry.cacheKey); shard.entries == nil {
		shard.entries = map[cacheKey]*list.Element{}
	}
	shard.entries[entry.cacheKey] = shard.recent.PushFront(entry)
	for shard.bytes += entry.bytes; shard.bytes > c.shardLimit; {
		shard.drop(shard.recent.Back().Value.(*cacheEntry).cacheKey)
	}
}

func (s *cacheShard) drop(key cacheKey) {
	if element := s.entries[key]; element != nil {
		entry := s.recent.Remove(element).(*cacheEntry)
		entry.dropped.Store(true)
		s.bytes -= entry.bytes
		delete(s.entries, key)
	}
}

// forget drops the partitions that a batch is about to change. They must be locked.
func (c *rowCache) forget(batch *pebble.Batch) {
	tables := c.tables.Load()
	if tables == nil {
		return
	}
	for changes := batch.Reader(); ; {
		_, stored, _, more, _ := changes.Next() // A batch that we built always decodes.
		if !more {
			return
		}
		if len(stored) >= prefixHeader && (*tables)[tableOf(stored)] != nil {
			key := cacheKey{tableOf(stored), tokenOf(stored)}
			shard := c.shard(key)
			shard.mu.Lock()
			shard.drop(key)
			shard.mu.Unlock()
		}
	}
}

// suspend drops all entries of some tables, and lets no entry be made until resume is called.
func (c *rowCache) suspend(drops func(mutation.StorageID) bool) (resume func()) {
	c.filling.Lock()
	for i := range c.shards {
		shard := &c.shards[i]
		shard.mu.Lock()
		for key := range shard.entries {
			if drops(key.table) {
				shard.drop(key)
			}
		}
		shard.mu.Unlock()
	}
	return c.filling.Unlock
}

// Follow tells the store of the present schema, and so of the tables whose rows to cache. Calls must not overlap.
func (s *Store) Follow(catalog *schema.Catalog) {
	if s.catalog.Swap(catalog) == catalog {
		return
	}
	var old map[mutation.StorageID]*cachedTable
	if tables := s.cache.tables.Load(); tables != nil {
		old = *tables
	}
	next := map[mutation.StorageID]*cachedTable{}
	for table := range catalog.RowTables() {
		if rows, known := rowsToCache(table), old[table.Storage]; known != nil && known.rows == rows {
			next[table.Storage] = known
		} else if rows > 0 {
			next[table.Storage] = &cachedTable{rows: rows, isView: table.IsView}
		}
	}
	if maps.Equal(old, next) {
		return
	}
	// Entries go first, since writes stop dropping them once their table is not listed.
	defer s.cache.suspend(func(id mutation.StorageID) bool { return old[id] != next[id] })()
	if len(next) == 0 {
		s.cache.tables.Store(nil)
	} else {
		s.cache.tables.Store(&next)
	}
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

// RowCacheHits counts the reads of one of a table's partitions since it asked for the
// cache, and those of them that the cache alone answered. Both are 0 for any other table.
func (s *Store) RowCacheHits(table mutation.StorageID) (hits, requests uint64) {
	if cached := s.cache.table(table); cached != nil {
		hits = cached.hits.Load()
		return hits, cached.requests.Load()
	}
	return 0, 0
}

// RowCacheSize returns how many partitions the row cache holds, about how many bytes they take, and how many they may.
func (s *Store) RowCacheSize() (entries, bytes, capacity int) {
	for i := range s.cache.shards {
		shard := &s.cache.shards[i]
		shard.mu.Lock()
		entries, bytes = entries+len(shard.entries), bytes+shard.bytes
		shard.mu.Unlock()
	}
	return entries, bytes, s.cache.shardLimit * cacheShards
}
