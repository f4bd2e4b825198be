package storage

import (
	"bytes"
	"context"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// excise deletes a span at once, with the files that lie within it.
//
// Pebble seeks the span's edges in each file that crosses one. It takes a bad block there
// for the end of the file, and would drop the healthy rest. So those seeks are tried first.
func (s *Store) excise(ctx context.Context, span Span) error {
	all, err := s.pieces()
	if err != nil {
		return err
	}
	for path, pieces := range all {
		for _, p := range pieces {
			before, after := bytes.Compare(p.first, span.Start) < 0, bytes.Compare(p.last, span.End) >= 0
			if !before && !after || !p.span().overlaps(span) {
				continue
			}
			err := s.withFile(ctx, path, func(reader *sstable.Reader) error { return seekEdges(reader, span, before, after) })
			if !isDamage(err) && err != nil {
				return err
			} else if err != nil && s.isInUse(path) {
				s.noteDamage(path, err)
				return damagedFile(path)
			}
		}
	}
	return s.db.Excise(ctx, pebble.KeyRange{Start: span.Start, End: span.End})
}

func seekEdges(reader *sstable.Reader, span Span, start, end bool) error {
	iter, err := reader.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return err
	}
	defer iter.Close()
	if start && iter.SeekLT(span.Start, 0) == nil && iter.Error() != nil {
		return iter.Error()
	}
	if end {
		iter.SeekGE(span.End, 0)
	}
	return iter.Error()
}
