package storage

import (
	"context"
	"slices"
)

// minCutBytes is above what the estimate gives for a span that only shares blocks with its neighbours.
const minCutBytes = 1 << 20

// freeRoom takes the rows of dropped and truncated tables off the disk now. After ReclaimDropped that
// is left to compactions, which a disk that takes no writes does not set off, and may have no room for.
func (s *Sweeper) freeRoom(ctx context.Context) error {
	catalog := s.policy.Catalog()
	isDropped, err := s.droppedIn(catalog)
	if err != nil {
		return err
	}
	for first, end := recordStorage+1, catalog.NextStorage(); first < end; first++ {
		if !isDropped(first) {
			continue
		}
		next := first + 1
		for isDropped(next) {
			next++
		}
		if err := s.store.cutOut(ctx, Span{appendTable(nil, first), appendTable(nil, next)}); err != nil {
			return s.store.explain(err)
		}
		first = next
	}
	return nil
}

// cutOut deletes the files within a span that is no longer read or written, and writes anew those that reach into it.
func (s *Store) cutOut(ctx context.Context, span Span) error {
	if size, err := s.db.EstimateDiskUsage(span.Start, span.End); err != nil || size < minCutBytes {
		return err
	}
	before, err := s.pieces()
	if err != nil {
		return err
	}
	if err := s.excise(ctx, span); err != nil {
		return err
	}
	after, err := s.pieces()
	for path, pieces := range before {
		if err == nil && slices.ContainsFunc(pieces, func(p piece) bool { return p.span().overlaps(span) }) {
			err = s.writeAnew(ctx, after[path])
		}
	}
	return err
}
