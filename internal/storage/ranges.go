package storage

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// rangeCursor walks the range tombstones of one partition that overlap a slice.
type rangeCursor struct {
	// iter is bounded to the partition's rangeSection.
	iter     *pebble.Iterator
	prefix   []byte
	reversed bool

	slice   mutation.Slice
	valid   bool
	current mutation.RangeTombstone
	err     error
}

func (c *rangeCursor) seek(slice mutation.Slice) {
	c.slice = slice
	if !c.reversed {
		c.iter.SeekGE(append(appendKey(nil, c.prefix, rangeSection, slice.Start), 0))
		c.load()
		return
	}
	// The first one that ends at or after the slice's end may reach back into it.
	c.iter.SeekGE(appendKey(nil, c.prefix, rangeSection, slice.End))
	if c.load(); !c.valid && c.err == nil {
		c.next()
	}
}

func (c *rangeCursor) next() {
	if c.reversed {
		c.iter.Prev()
	} else {
		c.iter.Next()
	}
	c.load()
}

func (c *rangeCursor) load() {
	c.valid = false
	if c.err != nil {
		return
	}
	if !c.iter.Valid() {
		c.err = c.iter.Error()
		return
	}
	var value []byte
	if value, c.err = c.iter.ValueAndErr(); c.err == nil {
		c.current, c.err = mutation.DecodeRange(placeOf(c.iter.Key()), value)
	}
	c.valid = c.err == nil && !c.current.Intersect(c.slice).IsEmpty()
}

// take returns a copy of the current tombstone that outlasts the cursor's next move.
func (c *rangeCursor) take() mutation.RangeTombstone {
	tombstone := c.current
	tombstone.Start, tombstone.End = bytes.Clone(tombstone.Start), bytes.Clone(tombstone.End)
	return tombstone
}

// visitThrough hands over the tombstones that the read meets no later than this row, or all that are left if row is nil.
func (c *rangeCursor) visitThrough(row *mutation.Row, visitor mutation.Visitor) error {
	for ; c.valid && (row == nil || c.reached(row.Key)); c.next() {
		if err := visitor.Range(c.take()); err != nil {
			return err
		}
	}
	return c.err
}

func (c *rangeCursor) reached(key []byte) bool {
	if c.reversed {
		return bytes.Compare(key, c.current.End) < 0
	}
	return bytes.Compare(key, c.current.Start) >= 0
}
