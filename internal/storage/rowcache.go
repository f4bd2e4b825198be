package storage

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sibyldb/sibyl/internal/mutation"
)

const (
	// The row cache takes up to this fraction of Config.Memory from the block cache, as it grows.
	rowCacheShare = 2
	cacheShards   = 64
	keptBits      = 10
	chunkBytes    = 64 << 10
	// A record in a chunk is its cacheKey, the size of its room, the size of its entry, and that room.
	recordHeader = 8 + 2 + 2
	// indexBytes is about what a record takes in its shard's index.
	indexBytes = 28
	// A chunk lasts for chunkAges ticks, so that the memory of rows which are no longer read goes back to the block cache.
	cacheTick = 30 * time.Second
	chunkAges = 4
)

// rowCache holds, for each partition that was lately read, an entry with a few of its rows.
// Finding one takes three or four trips to memory, where Pebble takes dozens.
//
// Entries lie in large chunks, which the garbage collector need not look into, and leave in the order in which they came.
type rowCache struct {
	blocks *pebble.Cache
	// memory is Config.Memory, less what has been lent.
	memory atomic.Int64
	shards [cacheShards]cacheShard
	writes writeStamps
	// everKept is set for a hash of each table that may have an entry. Writes to the others need not look.
	everKept [1 << keptBits]atomic.Bool
	cachedTables
}

// cacheKey is a hash, so an entry also names its partition.
type cacheKey uint64

func cacheKeyOf(table mutation.StorageID, token int64) cacheKey {
	const oddMixer = 0x9E3779B97F4A7C15
	return cacheKey(uint64(token) + uint64(table)*oddMixer)
}

func (c *rowCache) wasKept(table mutation.StorageID) *atomic.Bool {
	return &c.everKept[cacheKeyOf(table, 0)>>(64-keptBits)]
}

type cacheShard struct {
	mu    sync.Mutex
	index map[cacheKey]recordPlace
	// chunks has the oldest first, whose number is first.
	chunks []chunk
	first  uint32
	// reserved is how much has been taken from the block cache, and release gives it back.
	reserved int
	release  func()
}

type recordPlace struct{ chunk, offset uint32 }

type chunk struct {
	records []byte
	age     int
}

func (c *rowCache) lock(key cacheKey) *cacheShard {
	shard := &c.shards[key%cacheShards]
	shard.mu.Lock()
	return shard
}

func recordAt(records []byte) (key cacheKey, room, size int) {
	return cacheKey(binary.LittleEndian.Uint64(records)), int(binary.LittleEndian.Uint16(records[8:])), int(binary.LittleEndian.Uint16(records[10:]))
}

// get returns an entry, or nil. It lasts only while the shard is locked.
func (s *cacheShard) get(key cacheKey) []byte {
	place, found := s.index[key]
	if !found {
		return nil
	}
	record := s.chunks[place.chunk-s.first].records[place.offset:]
	_, _, size := recordAt(record)
	return record[recordHeader:][:size]
}

// put stores a copy of an entry in a locked shard, over the one before it if that has the room.
func (c *rowCache) put(s *cacheShard, key cacheKey, entry []byte) {
	if place, found := s.index[key]; found {
		record := s.chunks[place.chunk-s.first].records[place.offset:]
		if _, room, _ := recordAt(record); len(entry) <= room {
			binary.LittleEndian.PutUint16(record[10:], uint16(copy(record[recordHeader:], entry)))
			return
		}
	}
	if len(s.chunks) == 0 || len(s.chunks[len(s.chunks)-1].records)+recordHeader+len(entry) > chunkBytes {
		c.addChunk(s)
	}
	last := &s.chunks[len(s.chunks)-1]
	s.index[key] = recordPlace{s.first + uint32(len(s.chunks)-1), uint32(len(last.records))}
	last.records = binary.LittleEndian.AppendUint64(last.records, uint64(key))
	last.records = binary.LittleEndian.AppendUint16(last.records, uint16(len(entry)))
	last.records = binary.LittleEndian.AppendUint16(last.records, uint16(len(entry)))
	last.records = append(last.records, entry...)
}

func (s *cacheShard) bytes() int { return len(s.chunks)*chunkBytes + len(s.index)*indexBytes }

func (c *rowCache) shardLimit() int { return int(c.memory.Load() / rowCacheShare / cacheShards) }

func (c *rowCache) addChunk(s *cacheShard) {
	var memory []byte
	for len(s.chunks) > 0 && s.bytes()+chunkBytes > c.shardLimit() {
		memory = s.dropOldest()
	}
	if memory == nil {
		memory = make([]byte, chunkBytes)
	}
	if s.index == nil {
		s.index = map[cacheKey]recordPlace{}
	}
	s.chunks = append(s.chunks, chunk{records: memory[:0]})
	c.settle(s)
}

// dropOldest returns the chunk's memory.
func (s *cacheShard) dropOldest() []byte {
	records := s.chunks[0].records
	for offset := 0; offset < len(records); {
		key, room, _ := recordAt(records[offset:])
		if s.index[key] == (recordPlace{s.first, uint32(offset)}) {
			delete(s.index, key)
		}
		offset += recordHeader + room
	}
	s.chunks[0] = chunk{}
	s.chunks, s.first = s.chunks[1:], s.first+1
	return records
}

// settle has the block cache leave room for a locked shard.
func (c *rowCache) settle(s *cacheShard) {
	if len(s.chunks) == 0 {
		s.index, s.chunks = nil, nil
	}
	if size := s.bytes(); size/chunkBytes != s.reserved/chunkBytes {
		release := s.release
		if s.reserved, s.release = size, c.blocks.Reserve(size); release != nil {
			release()
		}
	}
}

func (c *rowCache) eachShard(change func(*cacheShard)) {
	for i := range cacheKey(cacheShards) {
		shard := c.lock(i)
		change(shard)
		c.settle(shard)
		shard.mu.Unlock()
	}
}

// ageRowCache works until the store closes.
func (s *Store) ageRowCache() {
	for ticks := time.Tick(cacheTick); ; {
		select {
		case <-s.closing:
			return
		case <-ticks:
		}
		s.cache.eachShard(func(shard *cacheShard) {
			for i := range shard.chunks {
				shard.chunks[i].age++
			}
			for len(shard.chunks) > 0 && shard.chunks[0].age > chunkAges {
				shard.dropOldest()
			}
		})
	}
}
