package storage

import (
	"encoding/binary"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// A stored key is a partition's prefix, a section, and a place in that section:
//
//	| storage id: 8 | token: 8 | length: 2 | partition key | section: 1 | place |
//
// Bloom filters hold the prefix, so one filtered iterator sees a whole partition.
const prefixHeader = 8 + 8 + 2

const (
	// headSection is one row: the partition's deletion and its static cells.
	headSection byte = iota
	// rangeSection holds range tombstones that do not overlap. Each is placed at
	// its end, so the first one past a row's key is the only one that may cover it.
	rangeSection
	rowSection
	endOfPartition
)

// recordStorage holds the node's own records. No table has this id.
const recordStorage mutation.StorageID = 0

var comparer = func() *pebble.Comparer {
	c := *pebble.DefaultComparer
	c.Name = "sibyl.partition"
	c.Split = prefixLength
	return &c
}()

// prefixLength also takes the shortened keys that Pebble makes for its indexes.
func prefixLength(key []byte) int {
	if len(key) < prefixHeader {
		return len(key)
	}
	return min(len(key), prefixHeader+int(binary.BigEndian.Uint16(key[prefixHeader-2:])))
}

func appendTable(key []byte, table mutation.StorageID) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(table))
}

func appendToken(key []byte, table mutation.StorageID, token int64) []byte {
	return binary.BigEndian.AppendUint64(appendTable(key, table), uint64(token^math.MinInt64))
}

func appendPrefix(key []byte, table mutation.StorageID, partition mutation.Key) []byte {
	key = binary.BigEndian.AppendUint16(appendToken(key, table, partition.Token), uint16(len(partition.Bytes)))
	return append(key, partition.Bytes...)
}

func appendKey(key, prefix []byte, section byte, place []byte) []byte {
	return append(append(append(key, prefix...), section), place...)
}

func tableOf(key []byte) mutation.StorageID { return mutation.StorageID(binary.BigEndian.Uint64(key)) }

func tokenOf(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[8:])) ^ math.MinInt64 }

func partitionOf(prefix []byte) mutation.Key {
	return mutation.Key{Token: tokenOf(prefix), Bytes: prefix[prefixHeader:]}
}

func tableBounds(table mutation.StorageID) (lower, upper []byte) {
	return appendTable(nil, table), appendTable(nil, table+1)
}

func sectionBounds(prefix []byte, section byte) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: appendKey(nil, prefix, section, nil), UpperBound: appendKey(nil, prefix, section+1, nil)}
}

func placeOf(key []byte) []byte { return key[prefixLength(key)+1:] }
