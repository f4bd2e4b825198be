package storage

import (
	"bytes"
	"slices"

	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/wire"
)

// cacheEntry is a partition's head and all its rows in one slice, as stored. A partition with range tombstones has none.
//
//	entry = table, partition key, head, slice's start, slice's end, (row key, row)...
type cacheEntry struct {
	table     mutation.StorageID
	partition []byte
	// head is empty if the partition has none.
	head []byte
	mutation.Slice
	rows []cachedRow
}

// An entry, and each row in it, takes at most about this much for its lengths.
const entryBytes, lengthBytes = 32, 4

type cachedRow struct{ key, value []byte }

func (e *cacheEntry) append(data []byte) []byte {
	out := wire.Encoder{Data: data}
	out.Uint(uint64(e.table))
	for _, field := range [...][]byte{e.partition, e.head, e.Start, e.End} {
		out.Bytes(field)
	}
	for _, row := range e.rows {
		out.Bytes(row.key)
		out.Bytes(row.value)
	}
	return out.Data
}

// decode reports whether data is an entry of this partition. If so, e goes on referring to it.
func (e *cacheEntry) decode(data []byte, table mutation.StorageID, partition []byte) bool {
	if len(data) == 0 {
		return false
	}
	in := wire.Decoder{Data: data}
	e.table, e.partition, e.head, e.Start, e.End = mutation.StorageID(in.Uint()), in.Bytes(), in.Bytes(), in.Bytes(), in.Bytes()
	for e.rows = e.rows[:0]; in.More(); {
		e.rows = append(e.rows, cachedRow{in.Bytes(), in.Bytes()})
	}
	return in.Err == nil && e.table == table && bytes.Equal(e.partition, partition)
}

// find returns the place of the first row whose key is not below this one.
func (e *cacheEntry) find(key []byte) (i int, found bool) {
	return slices.BinarySearchFunc(e.rows, key, func(row cachedRow, key []byte) int { return bytes.Compare(row.key, key) })
}
