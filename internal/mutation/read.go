package mutation

import (
	"bytes"
	"errors"
	"math"
	"slices"
)

// Read asks a replica for some of a table's data.
type Read struct {
	Table StorageID
	// Keys are the partitions to read, in this order. If it is nil, all that lie in Tokens are read, in Key order.
	Keys   []Key
	Tokens TokenRange
	// Slices are the rows to read in each partition. They are sorted and do not overlap.
	Slices   []Slice
	Reversed bool
	// Resume, unless it is nil, is where an earlier read stopped. Keys must then begin with its key.
	Resume *Position
}

// ReadRows returns a read of one partition's static cells and of the given rows, which are sorted.
func ReadRows(key Key, rows []Row) *Read {
	read := &Read{Keys: []Key{key}, Slices: make([]Slice, len(rows))}
	for i := range rows {
		read.Slices[i] = Point(rows[i].Key)
	}
	return read
}

// TokenRange is the tokens from First to Last, both included.
type TokenRange struct{ First, Last int64 }

// Contains reports whether token lies in r.
func (r TokenRange) Contains(token int64) bool { return r.First <= token && token <= r.Last }

// AllTokens is the whole ring.
var AllTokens = TokenRange{math.MinInt64, math.MaxInt64}

// Position is a place in a read: a partition, and the part of it that is still to be read.
type Position struct {
	Key  Key
	Rest Slice
}

// Resumes reports whether an earlier read already began this partition.
func (r *Read) Resumes(key Key) bool { return r.Resume != nil && r.Resume.Key.Compare(key) == 0 }

// A Visitor receives the answer to a Read, tombstones and all that they hide included.
//
// It may change the rows that it is given. What Begin gets lasts until End; a
// range, until the next; a row, only during the call. Any error stops the read.
type Visitor interface {
	// Begin starts a partition that holds data, though perhaps not in the slices that are read.
	Begin(key Key, deletion Version, static *Row) error
	// Range comes before the rows that the tombstone covers, and after those that it does not.
	Range(RangeTombstone) error
	Row(*Row) error
	// End is not called for a partition that was skipped.
	End() error
}

// A Visitor returns these to skip the rest of a partition, and to end a read with success.
var (
	ErrSkipPartition = errors.New("skip this partition")
	ErrStop          = errors.New("stop reading")
)

// Visit gives visitor one partition, calling readSlice for each of its slices in the read's direction.
func (r *Read) Visit(visitor Visitor, key Key, deletion Version, static *Row, readSlice func(Slice) error) error {
	resumes := r.Resumes(key)
	err := visitor.Begin(key, deletion, static)
	for i := 0; i < len(r.Slices) && err == nil; i++ {
		slice := r.Slices[i]
		if r.Reversed {
			slice = r.Slices[len(r.Slices)-1-i]
		}
		if resumes {
			slice = slice.Intersect(r.Resume.Rest)
		}
		if !slice.IsEmpty() {
			err = readSlice(slice)
		}
	}
	if err == nil {
		err = visitor.End()
	}
	if errors.Is(err, ErrSkipPartition) {
		return nil
	}
	return err
}

// Replay answers r from partitions in memory, which are in Key order, are
// normalized and hold no range tombstones.
func (r *Read) Replay(partitions []*Partition, visitor Visitor) error {
	for _, p := range r.choose(partitions) {
		err := r.Visit(visitor, p.Key, p.Deletion, &p.Static, func(slice Slice) error { return r.replayRows(p.Rows, slice, visitor) })
		if errors.Is(err, ErrStop) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *Read) choose(partitions []*Partition) (chosen []*Partition) {
	if r.Keys == nil {
		return slices.DeleteFunc(slices.Clone(partitions), func(p *Partition) bool {
			return !r.Tokens.Contains(p.Key.Token) || r.Resume != nil && p.Key.Compare(r.Resume.Key) < 0
		})
	}
	for _, key := range r.Keys {
		if i, found := slices.BinarySearchFunc(partitions, key, func(p *Partition, key Key) int { return p.Key.Compare(key) }); found {
			chosen = append(chosen, partitions[i])
		}
	}
	return chosen
}

func (r *Read) replayRows(rows []Row, slice Slice, visitor Visitor) error {
	byKey := func(row Row, key []byte) int { return bytes.Compare(row.Key, key) }
	start, _ := slices.BinarySearchFunc(rows, slice.Start, byKey)
	end, _ := slices.BinarySearchFunc(rows, slice.End, byKey)
	order := slices.All[[]Row]
	if r.Reversed {
		order = slices.Backward
	}
	for _, row := range order(rows[start:end]) {
		if err := visitor.Row(&row); err != nil {
			return err
		}
	}
	return nil
}
