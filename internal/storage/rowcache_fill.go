package storage

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/sibyldb/sibyl/internal/mutation"
)

const (
	// maxEntryBytes bounds an entry, and so how long its partition is locked while it is made.
	maxEntryBytes = 256 << 10
	// About what an entry, and each row or range tombstone in it, takes beside its bytes.
	entryOverhead = 384
	itemOverhead  = 96
)

// cacheEntry is the start of a partition, as stored. Only dropped changes once it is made.
type cacheEntry struct {
	cacheKey
	partition []byte
	bytes     int
	// dropped is set before any write that the entry lacks is visible.
	dropped atomic.Bool

	// head is the encoded row of the deletion and the static cells, or nil if the partition does not exist.
	head []byte
	// The entry has all the rows before end, and the range tombstones that begin before it.
	rows   []cachedRow
	ranges []mutation.RangeTombstone
	end    []byte
}

type cachedRow struct{ key, value []byte }

// cachedEntry returns the entry for a read of one partition, or nil. It makes one if it can do so without waiting.
func (s *Store) cachedEntry(table *cachedTable, read *mutation.Read) (entry *cacheEntry, isNew bool) {
	partition := read.Keys[0]
	key := cacheKey{read.Table, partition.Token}
	if entry := s.cache.get(key); entry != nil && bytes.Equal(entry.partition, partition.Bytes) {
		return entry, false
	}
	// The caller may itself hold the partition's lock.
	lock := &s.locks[stripeOf(key.token)]
	if read.Resume != nil || !lock.TryLock() {
		return nil, false
	}
	defer lock.Unlock()
	// A view is also written as Derived mutations, without its partitions' locks.
	if table.isView {
		if !s.rewriting.TryLock() {
			return nil, false
		}
		defer s.rewriting.Unlock()
	}
	if !s.cache.filling.TryRLock() {
		return nil, false
	}
	defer s.cache.filling.RUnlock()
	if s.cache.table(key.table) != table {
		return nil, false
	}
	f := filler{rowLimit: table.rows, byteLimit: min(maxEntryBytes, s.cache.shardLimit/2), cacheEntry: &cacheEntry{
		cacheKey: key, partition: bytes.Clone(partition.Bytes), bytes: entryOverhead + len(partition.Bytes), end: mutation.AllRows.End,
	}}
	whole := mutation.Read{Table: key.table, Keys: []mutation.Key{partition}, Slices: []mutation.Slice{mutation.AllRows}}
	// After an error, the read itself meets it, if it needs that part.
	if s.readStored(&whole, &f) != nil || len(f.head) > f.byteLimit {
		return nil, false
	}
	s.cache.put(f.cacheEntry)
	return f.cacheEntry, true
}

// filler is the Visitor that makes an entry.
type filler struct {
	*cacheEntry
	rowLimit, byteLimit int
	scratch             []byte
}

func (f *filler) Begin(_ mutation.Key, deletion mutation.Version, static *mutation.Row) error {
	f.head = (&mutation.Row{Deletion: deletion, Cells: static.Cells}).Append(nil)
	f.bytes += cap(f.head)
	return nil
}

// admit counts an item, or ends the entry at its place.
func (f *filler) admit(place []byte, size int) error {
	if size += itemOverhead; len(f.rows) < f.rowLimit && f.bytes+size <= f.byteLimit {
		f.bytes += size
		return nil
	}
	f.end = bytes.Clone(place)
	f.bytes += len(f.end)
	return mutation.ErrStop
}

func (f *filler) Range(tombstone mutation.RangeTombstone) error {
	err := f.admit(tombstone.Start, len(tombstone.Start)+len(tombstone.End))
	if err == nil {
		f.ranges = append(f.ranges, tombstone)
	}
	return err
}

func (f *filler) Row(row *mutation.Row) error {
	f.scratch = row.Append(append(f.scratch[:0], row.Key...))
	err := f.admit(row.Key, len(f.scratch))
	if err == nil {
		kept := bytes.Clone(f.scratch)
		f.rows = append(f.rows, cachedRow{slices.Clip(kept[:len(row.Key)]), kept[len(row.Key):]})
	}
	return err
}

func (*filler) End() error { return nil }
