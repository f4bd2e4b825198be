package mutation

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/sibyldb/sibyl/internal/wire"
)

// Read asks a replica for some of a table's data.
type Read struct {
	Table StorageID
	// Keys are the partitions to read, in this order. If it is nil, all that lie in Tokens are read, in Key order.
	Keys   []Key
	Tokens TokenRange
	// Slices are the rows to read in each partition. They are sorted and do not overlap.
	Slices []Slice
	// Each, unless it is nil, has the slices for each of Keys, which are then in Key order. Slices is not used.
	Each     [][]Slice
	Reversed bool
	// Resume, unless it is nil, is where an earlier read stopped. Keys must then begin with its key.
	Resume *Position
	// Asked is when a client asked for it. It is 0 for the node's own reads, which statistics leave out.
	Asked Seconds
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

// Add adds rows to a read that has Each. They come after those that it has.
func (r *Read) Add(key Key, rows ...Slice) {
	if last := len(r.Keys) - 1; last >= 0 && r.Keys[last].Compare(key) == 0 {
		r.Each[last] = append(r.Each[last], rows...)
	} else {
		r.Keys, r.Each = append(r.Keys, key), append(r.Each, slices.Clip(rows))
	}
}

// SlicesOf returns the rows to read in one of the read's partitions.
func (r *Read) SlicesOf(key Key) []Slice {
	if r.Each == nil {
		return r.Slices
	}
	i, _ := slices.BinarySearchFunc(r.Keys, key, Key.Compare)
	return r.Each[i]
}

// Resumes reports whether an earlier read already began this partition.
func (r *Read) Resumes(key Key) bool { return r.Resume != nil && r.Resume.Key.Compare(key) == 0 }

// A Visitor receives the answer to a Read, tombstones and all that they hide included.
//
// It may change the rows that it is given. What Begin gets lasts until End; a
// range, until the next; a row, only during the call. Any error stops the read.
type Visitor interface {
	// Begin starts a partition that holds data. One with none in the slices that are read, nor any static cell or deletion, may be left out.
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
	resumes, wanted := r.Resumes(key), r.SlicesOf(key)
	err := visitor.Begin(key, deletion, static)
	for i := 0; i < len(wanted) && err == nil; i++ {
		slice := wanted[i]
		if r.Reversed {
			slice = wanted[len(wanted)-1-i]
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

// Replay answers r from partitions in memory, which are normalized and in Key order.
func (r *Read) Replay(partitions []*Partition, visitor Visitor) error {
	for _, p := range r.choose(partitions) {
		err := r.Visit(visitor, p.Key, p.Deletion, &p.Static, func(slice Slice) error { return r.replaySlice(p, slice, visitor) })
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
		if i, found := FindPartition(partitions, key); found {
			chosen = append(chosen, partitions[i])
		}
	}
	return chosen
}

func (r *Read) replaySlice(p *Partition, slice Slice, visitor Visitor) error {
	rows := within(p.Rows, func(row Row) Slice { return Point(row.Key) }, slice)
	ranges := within(p.Ranges, func(t RangeTombstone) Slice { return t.Slice }, slice)
	for len(rows)+len(ranges) > 0 {
		var err error
		if len(rows) == 0 || len(ranges) > 0 && r.Reaches(first(ranges, r.Reversed).Slice, first(rows, r.Reversed).Key) {
			err, ranges = visitor.Range(*first(ranges, r.Reversed)), rest(ranges, r.Reversed)
		} else {
			err, rows = visitor.Row(first(rows, r.Reversed)), rest(rows, r.Reversed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Reaches reports whether a read that has come to the row with this key has come to a slice too.
func (r *Read) Reaches(slice Slice, key []byte) bool {
	if r.Reversed {
		return bytes.Compare(key, slice.End) < 0
	}
	return bytes.Compare(key, slice.Start) >= 0
}

// within returns the sorted items that overlap a slice.
func within[T any](items []T, extent func(T) Slice, slice Slice) []T {
	items = items[sort.Search(len(items), func(i int) bool { return bytes.Compare(extent(items[i]).End, slice.Start) > 0 }):]
	return items[:sort.Search(len(items), func(i int) bool { return bytes.Compare(extent(items[i]).Start, slice.End) >= 0 })]
}

func first[T any](items []T, reversed bool) *T {
	if reversed {
		return &items[len(items)-1]
	}
	return &items[0]
}

func rest[T any](items []T, reversed bool) []T {
	if reversed {
		return items[:len(items)-1]
	}
	return items[1:]
}

// Encode writes a read.
func (r *Read) Encode(e *wire.Encoder) {
	e.Uint(uint64(r.Table))
	e.Int(int64(r.Asked))
	e.Bool(r.Reversed)
	r.Resume.Encode(e)
	if e.Bool(r.Keys == nil); r.Keys == nil {
		e.Int(r.Tokens.First)
		e.Int(r.Tokens.Last)
	} else {
		e.Uint(uint64(len(r.Keys)))
	}
	for _, key := range r.Keys {
		key.Encode(e)
	}
	EncodeSlices(e, r.Slices)
	e.Bool(r.Each != nil)
	for _, own := range r.Each {
		EncodeSlices(e, own)
	}
}

// EncodeSlices writes a list of slices.
func EncodeSlices(e *wire.Encoder, list []Slice) {
	e.Uint(uint64(len(list)))
	for _, slice := range list {
		e.Bytes(slice.Start)
		e.Bytes(slice.End)
	}
}

// DecodeSlices reads what EncodeSlices wrote.
func DecodeSlices(d *wire.Decoder) []Slice {
	list := make([]Slice, d.Count())
	for i := range list {
		list[i] = Slice{Start: d.Bytes(), End: d.Bytes()}
	}
	return list
}

// DecodeRead reads what Read.Encode wrote.
func DecodeRead(d *wire.Decoder) Read {
	r := Read{Table: StorageID(d.Uint()), Asked: Seconds(d.Int()), Reversed: d.Bool(), Resume: DecodePosition(d)}
	if d.Bool() {
		r.Tokens = TokenRange{First: d.Int(), Last: d.Int()}
	} else {
		r.Keys = make([]Key, d.Count())
	}
	for i := range r.Keys {
		r.Keys[i] = DecodeKey(d)
	}
	if r.Slices = DecodeSlices(d); d.Bool() {
		for range r.Keys {
			r.Each = append(r.Each, DecodeSlices(d))
		}
	}
	return r
}

// Scan returns a read of every row in a range of tokens.
func Scan(table StorageID, tokens TokenRange) Read {
	return Read{Table: table, Tokens: tokens, Slices: []Slice{AllRows}}
}
