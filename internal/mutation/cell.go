// Package mutation defines stored data (cells, rows, partitions and their
// tombstones), its bytes, and the one rule by which two versions merge.
//
// Nothing here needs a schema or a clock. Keys and paths are bytes that compare
// in CQL order, and merging is commutative, associative and idempotent, so
// copies agree whatever order writes reach them in.
package mutation

import (
	"bytes"
	"cmp"
	"math"
)

// StorageID names the place where one table's rows are kept. It is never reused.
type StorageID uint64

const paxosBit StorageID = 1 << 63

// Paxos returns the place that holds the state of the table's transactions.
func (id StorageID) Paxos() StorageID { return id | paxosBit }

// Table undoes Paxos.
func (id StorageID) Table() StorageID { return id &^ paxosBit }

// ColumnID names a static or regular column within its table.
type ColumnID uint32

// Timestamp orders writes. It is by custom microseconds since 1970, but a client may send any number.
type Timestamp int64

// Never is below every timestamp that a write can have.
const Never Timestamp = math.MinInt64

// Seconds is a time on a server's clock, counted from 1970.
type Seconds int64

// State is what a Version says of its data. At equal timestamps the later state wins.
type State uint8

// The states. Absent, the zero value, stands for no write at all.
const (
	Absent State = iota
	Live
	Expiring
	Deleted
)

// Version says when something was written or deleted, and how long it lives.
type Version struct {
	Timestamp Timestamp
	// Time is when Expiring data expires, or when Deleted data was deleted.
	Time Seconds
	// TTL is the lifetime that Expiring data was given, in seconds.
	TTL   int32
	State State
}

// Written returns the version of data written now. A ttl of 0 is for ever.
func Written(timestamp Timestamp, ttl int32, now Seconds) Version {
	if ttl == 0 {
		return Version{State: Live, Timestamp: timestamp}
	}
	return Version{State: Expiring, Timestamp: timestamp, TTL: ttl, Time: now + Seconds(ttl)}
}

// Tombstone returns the version of a deletion made now.
func Tombstone(timestamp Timestamp, now Seconds) Version {
	return Version{State: Deleted, Timestamp: timestamp, Time: now}
}

// Exists reports whether v stands for a write or a deletion.
func (v Version) Exists() bool { return v.State != Absent }

// IsLive reports whether data of this version can be read at now.
func (v Version) IsLive(now Seconds) bool {
	return v.State == Live || v.State == Expiring && now < v.Time
}

// Shadows reports whether v is a deletion that hides other. A deletion wins a tie.
func (v Version) Shadows(other Version) bool {
	return v.State == Deleted && other.Timestamp <= v.Timestamp
}

// Max returns the version that wins.
func (v Version) Max(other Version) Version {
	if v.compare(other) < 0 {
		return other
	}
	return v
}

func (v Version) compare(other Version) int {
	if !v.Exists() || !other.Exists() {
		return cmp.Compare(v.State, other.State)
	}
	if v.Timestamp != other.Timestamp {
		return cmp.Compare(v.Timestamp, other.Timestamp)
	}
	// Of two that expire together, the shorter TTL was written later.
	return cmp.Or(cmp.Compare(v.State, other.State), cmp.Compare(v.Time, other.Time), cmp.Compare(other.TTL, v.TTL))
}

// Cell is one column's value, or one part of a column that has many: an element
// of a collection, a field of a user type, or a shard of a counter. A deleted
// cell without a Path deletes all the parts of its column.
type Cell struct {
	Version
	Column ColumnID
	// Path orders the parts of a column. It is empty for a whole column.
	Path []byte
	// Element is the set element or map key that Path was made from, since Path cannot be turned back.
	Element []byte
	Value   []byte
}

func comparePlaces(a, b *Cell) int {
	if a.Column != b.Column {
		return cmp.Compare(a.Column, b.Column)
	}
	return bytes.Compare(a.Path, b.Path)
}

// beats reports whether c wins over another cell in the same place.
func (c *Cell) beats(other *Cell) bool {
	if order := c.compare(other.Version); order != 0 {
		return order > 0
	}
	return cmp.Or(bytes.Compare(c.Value, other.Value), bytes.Compare(c.Element, other.Element)) > 0
}
