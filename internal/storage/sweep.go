package storage

import (
	"bytes"
	"math"

	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

// stepRows bounds the rows and tombstones of one step, and so how long a sweep holds a lock or a snapshot.
const stepRows = 512

// sweep is one pass over a table. Without any lock it surveys the table for
// partitions that hold garbage. It then reads each of those again under its
// lock, and rewrites it. Both run the same Visitor; only the second has a writer.
type sweep struct {
	store *Store
	table *schema.Table
	mutation.Garbage
	// pause is called between steps, with no lock held.
	pause func() error

	// left is what the pass leaves for a later one.
	left  backlog
	dirty []mutation.Key
	watch *watch

	// The state of a step.
	writer   *writer
	budget   int
	next     *mutation.Position
	key      mutation.Key
	deletion mutation.Version
	static   *mutation.Row
	// cover is the last range tombstone, until every row under it has been seen.
	cover mutation.RangeTombstone
}

func (s *sweep) run() error {
	s.left = noBacklog
	s.store.garbage.forget(s.table.Storage)
	defer func() { s.store.garbage.add(s.table.Storage, s.left) }()

	for resume := (*mutation.Position)(nil); ; {
		if err := s.step(nil, nil, resume); err != nil {
			return err
		}
		resume = s.next
		for _, key := range s.dirty {
			if err := s.rewritePartition(key); err != nil {
				return err
			}
		}
		if s.dirty = s.dirty[:0]; resume == nil {
			return nil
		}
		if err := s.pause(); err != nil {
			return err
		}
	}
}

func (s *sweep) rewritePartition(key mutation.Key) error {
	s.watch = &watch{table: s.table.Storage, key: key, oldest: math.MaxInt64}
	s.store.garbage.setWatch(s.watch)
	defer s.store.garbage.setWatch(nil)
	defer s.store.observeTrim(s.table.Storage)
	for resume := (*mutation.Position)(nil); ; resume = s.next {
		err := s.store.rewrite(key.Token, func(w *writer) error {
			if s.store.pins.holds(s.table.Storage, key.Token) {
				s.next, s.left.reclaim = nil, math.MinInt64
				return nil
			}
			w.prefix = appendPrefix(w.prefix[:0], s.table.Storage, key)
			return s.step(w, []mutation.Key{key}, resume)
		})
		if err != nil || s.next == nil {
			return err
		}
		if err := s.pause(); err != nil {
			return err
		}
	}
}

// step reads until its budget is spent, and sets s.next unless it reached the end.
func (s *sweep) step(w *writer, keys []mutation.Key, resume *mutation.Position) error {
	s.writer, s.budget, s.next = w, stepRows, nil
	return s.store.readStored(&mutation.Read{
		Table: s.table.Storage, Keys: keys, Tokens: mutation.AllTokens,
		Slices: []mutation.Slice{mutation.AllRows}, Resume: resume,
	}, s)
}

// reach moves the sweep to a place in the partition, and ends the step there if its budget is spent.
func (s *sweep) reach(place []byte) error {
	if err := s.leaveCover(place); err != nil {
		return err
	}
	if s.budget--; s.budget >= 0 {
		return nil
	}
	s.next = &mutation.Position{Key: s.ownKey(), Rest: mutation.Slice{Start: bytes.Clone(place), End: mutation.AllRows.End}}
	return mutation.ErrStop
}

// leaveCover purges the last range tombstone, if it may, once the sweep is past it.
func (s *sweep) leaveCover(place []byte) error {
	cover := s.cover
	if !cover.Deletion.Exists() || bytes.Compare(place, cover.End) < 0 {
		return nil
	}
	if s.cover = (mutation.RangeTombstone{}); s.purgesWide(cover.Deletion) {
		return s.change(func() { s.writer.delete(rangeSection, cover.End) })
	}
	return nil
}

func (s *sweep) ownKey() mutation.Key {
	return mutation.Key{Token: s.key.Token, Bytes: bytes.Clone(s.key.Bytes)}
}

// change makes a change to the partition or, in a survey, marks it as needing one.
func (s *sweep) change(write func()) error {
	if s.writer == nil {
		s.dirty = append(s.dirty, s.ownKey())
		return mutation.ErrSkipPartition
	}
	write()
	return nil
}

func (s *sweep) Begin(key mutation.Key, deletion mutation.Version, static *mutation.Row) error {
	s.key, s.deletion, s.static, s.cover = key, deletion, static, mutation.RangeTombstone{}
	return s.reach(nil)
}

func (s *sweep) Range(tombstone mutation.RangeTombstone) error {
	if err := s.reach(tombstone.Start); err != nil {
		return err
	}
	if s.deletion.Shadows(tombstone.Deletion) {
		return s.change(func() { s.writer.delete(rangeSection, tombstone.End) })
	}
	s.cover = tombstone
	return nil
}

func (s *sweep) Row(row *mutation.Row) error {
	if err := s.reach(row.Key); err != nil {
		return err
	}
	if s.clean(row, s.cover.Over(row.Key, s.deletion)) {
		return s.change(func() { s.writer.replaceRow(rowSection, row) })
	}
	return nil
}

// End comes after all that the partition's deletion hides is gone, so only now may it go too.
func (s *sweep) End() error {
	if err := s.leaveCover(mutation.AllRows.End); err != nil {
		return err
	}
	changed, purged := s.clean(s.static, s.deletion), s.purgesWide(s.deletion)
	if !purged {
		s.static.Deletion = s.deletion
	}
	if changed || purged {
		return s.change(func() { s.writer.replaceRow(headSection, s.static) })
	}
	return nil
}

// purgesWide reports whether a tombstone that covers rows other than its own may go. If it stays, a later pass will see to it.
func (s *sweep) purgesWide(deletion mutation.Version) bool {
	if s.Purges(deletion) && (s.writer == nil || s.watch.oldest > deletion.Timestamp) {
		return true
	}
	s.left.note(deletion)
	return false
}

// clean removes the garbage from a row that lies under a deletion, and reports whether there was any.
func (s *sweep) clean(row *mutation.Row, under mutation.Version) bool {
	cells := len(row.Cells)
	row.Filter(func(cell *mutation.Cell) bool { return !s.table.WasDropped(cell) })
	changed := s.Clean(row, under)
	row.EachVersion(func(v mutation.Version) { s.left.note(s.Settle(v)) })
	return changed || len(row.Cells) != cells
}
