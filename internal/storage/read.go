package storage

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// reader answers one Read from one snapshot.
type reader struct {
	store   *Store
	read    *mutation.Read
	visitor mutation.Visitor
	iter    *pebble.Iterator
	options pebble.IterOptions
	// filtered is set while iter uses bloom filters, which confines it to one partition and to moving forward.
	filtered bool
	// ranges has no iter in a partition without range tombstones.
	ranges rangeCursor

	prefix, start, end, headBytes []byte
	head, row                     mutation.Row
	cacheReader
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// read is Read without regard to damage.
func (s *Store) read(read *mutation.Read, visitor mutation.Visitor) (err error) {
	if s.observer != nil && read.Asked != 0 {
		m := s.beginMeter(read, visitor)
		defer s.endMeter(read, m)
		visitor = m
	}
	if len(read.Keys) != 1 || read.Resume != nil || len(read.SlicesOf(read.Keys[0])) == 0 {
		return s.readStored(read, visitor)
	}
	r := s.newReader(read, visitor)
	defer r.finish(&err)
	return r.readOne()
}

func (s *Store) newReader(read *mutation.Read, visitor mutation.Visitor) *reader {
	r := readers.Get().(*reader)
	r.store, r.read, r.visitor, r.filtered = s, read, visitor, read.Keys != nil && !read.Reversed
	r.options.LowerBound, r.options.UpperBound, r.options.UseL6Filters = nil, nil, true
	return r
}

// open takes the snapshot.
func (r *reader) open() (err error) {
	r.iter, err = r.store.db.NewIter(&r.options)
	return err
}

// finish releases r, and settles the read's error.
func (r *reader) finish(err *error) {
	if errors.Is(*err, mutation.ErrStop) {
		*err = nil
	}
	if r.iter != nil {
		*err = cmp.Or(*err, r.iter.Close())
	}
	if r.store, r.read, r.visitor, r.iter = nil, nil, nil, nil; cap(r.headBytes) <= maxPooledBytes {
		readers.Put(r)
	}
}

// readStored is Read without the row cache.
func (s *Store) readStored(read *mutation.Read, visitor mutation.Visitor) (err error) {
	r := s.newReader(read, visitor)
	defer r.finish(&err)
	if read.Keys == nil {
		r.options.LowerBound, r.options.UpperBound = scanBounds(read)
		if bytes.Compare(r.options.LowerBound, r.options.UpperBound) >= 0 {
			return nil
		}
	}
	if err := r.open(); err != nil {
		return err
	}
	if read.Keys == nil {
		return r.scan()
	}
	return r.lookUp()
}

func scanBounds(read *mutation.Read) (lower, upper []byte) {
	lower = appendToken(nil, read.Table, read.Tokens.First)
	if read.Resume != nil && read.Resume.Key.Token >= read.Tokens.First {
		lower = appendPrefix(nil, read.Table, read.Resume.Key)
	}
	if read.Tokens.Last == math.MaxInt64 {
		return lower, appendTable(nil, read.Table+1)
	}
	return lower, appendToken(nil, read.Table, read.Tokens.Last+1)
}

func (r *reader) lookUp() error {
	for _, key := range r.read.Keys {
		var first mutation.Slice
		if wanted := r.read.SlicesOf(key); len(wanted) > 0 {
			if first = wanted[0]; r.read.Resumes(key) {
				first = first.Intersect(r.read.Resume.Rest)
			}
		}
		if r.seekPartition(key, first.Start) {
			if err := r.partition(key); err != nil {
				return err
			}
		}
		// A seek forgets an earlier error, which would make a damaged partition look absent.
		if err := r.iter.Error(); err != nil {
			return err
		}
	}
	return nil
}

// seekPartition moves iter to the first key that is needed to read a partition from some row on, and reports whether there is one.
func (r *reader) seekPartition(key mutation.Key, row []byte) bool {
	r.prefix = appendPrefix(r.prefix[:0], r.read.Table, key)
	switch {
	case !r.filtered:
		r.end = appendKey(r.end[:0], r.prefix, endOfPartition, nil)
		r.iter.SetBounds(r.prefix, r.end)
	case !r.store.heads.has(r.read.Table):
		r.start = appendKey(r.start[:0], r.prefix, rowSection, row)
		return r.seek(r.start)
	}
	return r.seek(r.prefix)
}

func (r *reader) scan() error {
	for r.iter.First(); r.iter.Valid(); {
		r.prefix = append(r.prefix[:0], r.iter.Key()[:prefixLength(r.iter.Key())]...)
		if err := r.partition(partitionOf(r.prefix)); err != nil {
			return err
		}
		if r.iter.Error() == nil && (r.read.Reversed || r.inPartition()) {
			r.end = appendKey(r.end[:0], r.prefix, endOfPartition, nil)
			r.iter.SeekGE(r.end)
		}
	}
	return r.iter.Error()
}

func (r *reader) seek(key []byte) bool {
	if r.filtered {
		return r.iter.SeekPrefixGE(key)
	}
	return r.iter.SeekGE(key)
}

func (r *reader) inPartition() bool { return r.iter.Valid() && bytes.HasPrefix(r.iter.Key(), r.prefix) }

func (r *reader) inSection(section byte) bool {
	return r.inPartition() && r.iter.Key()[len(r.prefix)] == section
}

// partition reads the partition in which iter stands, no further than on the first key that the read needs.
func (r *reader) partition(key mutation.Key) error {
	if err := r.readHead(); err != nil {
		return err
	}
	return r.visitStored(key)
}

// visitStored is partition after readHead.
func (r *reader) visitStored(key mutation.Key) error {
	if err := r.openRanges(); err != nil {
		return err
	}
	defer r.closeRanges()
	return r.visitPartition(key, r.headBytes, r.slice)
}

// visitPartition takes the bytes of the head, if there is one.
func (r *reader) visitPartition(key mutation.Key, head []byte, readSlice func(mutation.Slice) error) error {
	var deletion mutation.Version
	if r.head = (mutation.Row{Cells: r.head.Cells[:0]}); len(head) > 0 {
		if err := r.head.Decode(nil, head); err != nil {
			return err
		}
		deletion, r.head.Deletion = r.head.Deletion, deletion
	}
	return r.read.Visit(r.visitor, key, deletion, &r.head, readSlice)
}

// openRanges opens the partition's range tombstones, if iter stands on one.
func (r *reader) openRanges() error {
	if !r.inSection(rangeSection) {
		return nil
	}
	iter, err := r.iter.Clone(pebble.CloneOptions{IterOptions: sectionBounds(r.prefix, rangeSection)})
	r.ranges = rangeCursor{iter: iter, prefix: r.prefix, reversed: r.read.Reversed}
	return err
}

func (r *reader) closeRanges() {
	if r.ranges.iter != nil {
		_ = r.ranges.iter.Close() // The cursor has reported any error.
		r.ranges = rangeCursor{}
	}
}

// readHead sets r.headBytes, and steps past them.
func (r *reader) readHead() error {
	if r.headBytes = r.headBytes[:0]; !r.inSection(headSection) {
		return nil
	}
	value, err := r.iter.ValueAndErr()
	if err != nil {
		return err
	}
	r.headBytes = append(r.headBytes, value...)
	r.iter.Next()
	return r.iter.Error()
}

// slice visits a slice's rows and range tombstones.
func (r *reader) slice(slice mutation.Slice) error {
	if r.ranges.iter != nil {
		r.ranges.seek(slice)
	}
	r.aim(slice)
	// Stepping off a row costs as much as its older versions are many, so a look-up of one does not.
	var err error
	if onlyOne := slice.IsPoint() && r.read.Keys != nil; r.read.Reversed {
		err = r.backward(onlyOne, r.visitRow)
	} else {
		err = r.forward(onlyOne, r.visitRow)
	}
	if err != nil {
		return err
	}
	return r.ranges.visitThrough(nil, r.visitor)
}

// aim sets the keys between which forward and backward go.
func (r *reader) aim(slice mutation.Slice) {
	r.start = appendKey(r.start[:0], r.prefix, rowSection, slice.Start)
	r.end = appendKey(r.end[:0], r.prefix, rowSection, slice.End)
}

// forward relies on iter never having passed the slice's start, so that it often need not seek.
func (r *reader) forward(onlyOne bool, visit func(key, value []byte) error) error {
	if r.iter.Valid() && bytes.Compare(r.iter.Key(), r.start) < 0 {
		r.seek(r.start)
	}
	for ; r.iter.Valid() && bytes.Compare(r.iter.Key(), r.end) < 0; r.iter.Next() {
		if err := r.take(visit); err != nil || onlyOne {
			return err
		}
	}
	return r.iter.Error()
}

func (r *reader) backward(onlyOne bool, visit func(key, value []byte) error) error {
	for r.iter.SeekLT(r.end); r.iter.Valid() && bytes.Compare(r.iter.Key(), r.start) >= 0; r.iter.Prev() {
		if err := r.take(visit); err != nil || onlyOne {
			return err
		}
	}
	return r.iter.Error()
}

// take gives visit the row on which iter stands.
func (r *reader) take(visit func(key, value []byte) error) error {
	value, err := r.iter.ValueAndErr()
	if err != nil {
		return err
	}
	return visit(r.iter.Key()[len(r.prefix)+1:], value)
}

func (r *reader) visitRow(key, value []byte) error {
	if err := r.row.Decode(key, value); err != nil {
		return err
	}
	if r.ranges.iter != nil {
		if err := r.ranges.visitThrough(&r.row, r.visitor); err != nil {
			return err
		}
	}
	return r.visitor.Row(&r.row)
}
