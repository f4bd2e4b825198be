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
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// read is Read without regard to damage.
func (s *Store) read(read *mutation.Read, visitor mutation.Visitor) error {
	if s.observer != nil && read.Asked != 0 {
		m := s.beginMeter(read, visitor)
		defer s.endMeter(read, m)
		visitor = m
	}
	if table := s.cache.table(read.Table); table != nil && len(read.Keys) == 1 {
		return s.readThroughCache(table, read, visitor)
	}
	return s.readStored(read, visitor)
}

func newReader(read *mutation.Read, visitor mutation.Visitor) *reader {
	r := readers.Get().(*reader)
	r.read, r.visitor, r.filtered = read, visitor, read.Keys != nil && !read.Reversed
	r.options = pebble.IterOptions{UseL6Filters: true}
	return r
}

// finish releases r, and settles the read's error.
func (r *reader) finish(err *error) {
	if errors.Is(*err, mutation.ErrStop) {
		*err = nil
	}
	if r.iter != nil {
		*err = cmp.Or(*err, r.iter.Close())
	}
	if r.read, r.visitor, r.iter = nil, nil, nil; cap(r.headBytes) <= maxPooledBytes {
		readers.Put(r)
	}
}

// readStored is Read without the row cache.
func (s *Store) readStored(read *mutation.Read, visitor mutation.Visitor) (err error) {
	r := newReader(read, visitor)
	defer r.finish(&err)
	if read.Keys == nil {
		r.options.LowerBound, r.options.UpperBound = scanBounds(read)
		if bytes.Compare(r.options.LowerBound, r.options.UpperBound) >= 0 {
			return nil
		}
	}
	if r.iter, err = s.db.NewIter(&r.options); err != nil {
		return err
	}
	if read.Keys == nil {
		return r.scan()
	}
	return r.lookUp(s.heads.has(read.Table))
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

func (r *reader) lookUp(hasHeads bool) error {
	for _, key := range r.read.Keys {
		r.prefix = appendPrefix(r.prefix[:0], r.read.Table, key)
		if !r.filtered {
			r.iter.SetBounds(r.prefix, appendKey(r.end[:0], r.prefix, endOfPartition, nil))
		}
		first := r.prefix
		if wanted := r.read.SlicesOf(key); !hasHeads && r.filtered && len(wanted) > 0 {
			slice := wanted[0]
			if r.read.Resumes(key) {
				slice = slice.Intersect(r.read.Resume.Rest)
			}
			r.start = appendKey(r.start[:0], r.prefix, rowSection, slice.Start)
			first = r.start
		}
		if r.seek(first) {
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
	deletion, err := r.readHead()
	if err != nil {
		return err
	}
	if err := r.openRanges(); err != nil {
		return err
	}
	defer r.closeRanges()
	return r.read.Visit(r.visitor, key, deletion, &r.head, r.slice)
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

// readHead sets r.head to the static row, and returns the partition's deletion.
func (r *reader) readHead() (deletion mutation.Version, err error) {
	r.head = mutation.Row{Cells: r.head.Cells[:0]}
	if !r.inSection(headSection) {
		return deletion, nil
	}
	value, err := r.iter.ValueAndErr()
	if err != nil {
		return deletion, err
	}
	r.headBytes = append(r.headBytes[:0], value...)
	if err := r.head.Decode(nil, r.headBytes); err != nil {
		return deletion, err
	}
	deletion, r.head.Deletion = r.head.Deletion, deletion
	r.iter.Next()
	return deletion, r.iter.Error()
}

func (r *reader) slice(slice mutation.Slice) error {
	if r.ranges.iter != nil {
		r.ranges.seek(slice)
	}
	return r.walk(slice)
}

// walk visits a slice's rows, and the range tombstones from the one that r.ranges stands on.
func (r *reader) walk(slice mutation.Slice) error {
	r.start = appendKey(r.start[:0], r.prefix, rowSection, slice.Start)
	r.end = appendKey(r.end[:0], r.prefix, rowSection, slice.End)
	walk := r.forward
	if r.read.Reversed {
		walk = r.backward
	}
	// Stepping off a row costs as much as its older versions are many, so a look-up of one does not.
	if err := walk(slice.IsPoint() && r.read.Keys != nil); err != nil {
		return err
	}
	if err := r.iter.Error(); err != nil {
		return err
	}
	return r.ranges.visitThrough(nil, r.visitor)
}

// forward relies on iter never having passed the slice's start, so that it often need not seek.
func (r *reader) forward(onlyOne bool) error {
	if r.iter.Valid() && bytes.Compare(r.iter.Key(), r.start) < 0 {
		r.seek(r.start)
	}
	for ; r.iter.Valid() && bytes.Compare(r.iter.Key(), r.end) < 0; r.iter.Next() {
		if err := r.visitRow(); err != nil || onlyOne {
			return err
		}
	}
	return nil
}

func (r *reader) backward(onlyOne bool) error {
	for r.iter.SeekLT(r.end); r.iter.Valid() && bytes.Compare(r.iter.Key(), r.start) >= 0; r.iter.Prev() {
		if err := r.visitRow(); err != nil || onlyOne {
			return err
		}
	}
	return nil
}

func (r *reader) visitRow() error {
	value, err := r.iter.ValueAndErr()
	if err != nil {
		return err
	}
	if err := r.row.Decode(r.iter.Key()[len(r.prefix)+1:], value); err != nil {
		return err
	}
	if err := r.ranges.visitThrough(&r.row, r.visitor); err != nil {
		return err
	}
	return r.visitor.Row(&r.row)
}
