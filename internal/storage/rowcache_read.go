package storage

import (
	"bytes"
	"sort"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// readThroughCache answers a read of one partition from its entry, and from the store where it goes beyond that.
func (s *Store) readThroughCache(table *cachedTable, read *mutation.Read, visitor mutation.Visitor) (err error) {
	table.requests.Add(1)
	entry, isNew := s.cachedEntry(table, read)
	if entry == nil {
		return s.readStored(read, visitor)
	}
	wanted := read.SlicesOf(read.Keys[0])
	mayGoBeyond := len(wanted) > 0 && bytes.Compare(wanted[len(wanted)-1].End, entry.end) > 0
	if mayGoBeyond && read.Reversed {
		return s.readStored(read, visitor)
	}
	r := newReader(read, visitor)
	defer r.finish(&err)
	if mayGoBeyond {
		if r.iter, err = s.db.NewIter(&r.options); err != nil {
			return err
		}
		// Unless the entry has outlasted the making of iter, the two may show different moments.
		if entry.dropped.Load() {
			return r.lookUp(true)
		}
	}
	c := cacheReader{reader: r, entry: entry}
	err = c.visit()
	if !isNew && !c.wentBeyond {
		table.hits.Add(1)
	}
	return err
}

// cacheReader reads an entry, and goes on with its reader's iter.
type cacheReader struct {
	*reader
	entry      *cacheEntry
	wentBeyond bool
}

func (c *cacheReader) visit() error {
	if c.entry.head == nil {
		return nil
	}
	if err := c.head.Decode(nil, c.entry.head); err != nil {
		return err
	}
	deletion := c.head.Deletion
	c.head.Deletion = mutation.Version{}
	defer c.closeRanges()
	return c.read.Visit(c.visitor, c.read.Keys[0], deletion, &c.head, c.visitSlice)
}

func (c *cacheReader) visitSlice(slice mutation.Slice) error {
	cached := slice.Intersect(mutation.Slice{End: c.entry.end})
	beyond := slice.Intersect(mutation.Slice{Start: c.entry.end, End: slice.End})
	if !cached.IsEmpty() {
		if err := c.visitCached(cached); err != nil {
			return err
		}
	}
	if beyond.IsEmpty() {
		return nil
	}
	if !c.wentBeyond {
		if err := c.goBeyond(); err != nil {
			return err
		}
	}
	if c.ranges.iter != nil {
		// A tombstone that lies across the entry's end must not come twice.
		if c.ranges.seek(beyond); !cached.IsEmpty() && c.ranges.valid && bytes.Compare(c.ranges.current.Start, c.entry.end) < 0 {
			c.ranges.next()
		}
	}
	return c.walk(beyond)
}

func (c *cacheReader) goBeyond() error {
	c.wentBeyond = true
	c.prefix = appendPrefix(c.prefix[:0], c.read.Table, c.read.Keys[0])
	c.start = appendKey(c.start[:0], c.prefix, rangeSection, nil)
	if !c.seek(c.start) {
		return c.iter.Error()
	}
	return c.openRanges()
}

func (c *cacheReader) visitCached(slice mutation.Slice) error {
	rows, ranges := c.entry.rows, c.entry.ranges
	rows = rows[:sort.Search(len(rows), func(i int) bool { return bytes.Compare(rows[i].key, slice.End) >= 0 })]
	rows = rows[sort.Search(len(rows), func(i int) bool { return bytes.Compare(rows[i].key, slice.Start) >= 0 }):]
	ranges = ranges[:sort.Search(len(ranges), func(i int) bool { return bytes.Compare(ranges[i].Start, slice.End) >= 0 })]
	ranges = ranges[sort.Search(len(ranges), func(i int) bool { return bytes.Compare(ranges[i].End, slice.Start) > 0 }):]
	for reversed := c.read.Reversed; len(rows)+len(ranges) > 0; {
		row, laterRows := takeNext(rows, reversed)
		tombstone, laterRanges := takeNext(ranges, reversed)
		var err error
		if row == nil || tombstone != nil && c.read.Reaches(tombstone.Slice, row.key) {
			ranges, err = laterRanges, c.visitor.Range(*tombstone)
		} else if rows, err = laterRows, c.row.Decode(row.key, row.value); err == nil {
			err = c.visitor.Row(&c.row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeNext returns the first or last item, or nil, and the others.
func takeNext[T any](items []T, reversed bool) (*T, []T) {
	switch last := len(items) - 1; {
	case last < 0:
		return nil, nil
	case reversed:
		return &items[last], items[:last]
	}
	return &items[0], items[1:]
}
