package mutation

import (
	"bytes"
	"slices"
)

// Slice is the row keys from Start up to, but not including, End.
//
// No part of a row key begins with 0xFF, so a key with that byte added comes
// after every key that it is a prefix of, and before all others.
type Slice struct{ Start, End []byte }

// AllRows is the slice that holds every row.
var AllRows = Prefix(nil)

// Past returns the bound that follows every row key that begins with prefix.
func Past(prefix []byte) []byte { return append(slices.Clip(prefix), 0xFF) }

// Prefix returns the slice of the rows whose keys begin with prefix.
func Prefix(prefix []byte) Slice { return Slice{prefix, Past(prefix)} }

// Point returns the slice of the one row with this key.
func Point(key []byte) Slice { return Slice{key, append(slices.Clip(key), 0)} }

// IsEmpty reports whether s can hold no row.
func (s Slice) IsEmpty() bool { return bytes.Compare(s.Start, s.End) >= 0 }

// IsPoint reports whether s can hold only the row whose key is Start.
func (s Slice) IsPoint() bool {
	return len(s.End) == len(s.Start)+1 && s.End[len(s.Start)] == 0 && bytes.HasPrefix(s.End, s.Start)
}

// Contains reports whether the row with this key lies in s.
func (s Slice) Contains(key []byte) bool {
	return bytes.Compare(s.Start, key) <= 0 && bytes.Compare(key, s.End) < 0
}

// Intersect returns the rows that lie in both slices.
func (s Slice) Intersect(other Slice) Slice {
	if bytes.Compare(other.Start, s.Start) > 0 {
		s.Start = other.Start
	}
	if bytes.Compare(other.End, s.End) < 0 {
		s.End = other.End
	}
	return s
}

// RangeTombstone deletes a slice of rows.
type RangeTombstone struct {
	Slice
	Deletion Version
}

// Over returns the deletion that lies over a row, given its partition's: that one, or t's if it covers the row and wins.
func (t *RangeTombstone) Over(key []byte, partition Version) Version {
	if t.Deletion.Exists() && t.Contains(key) {
		return partition.Max(t.Deletion)
	}
	return partition
}

// Fragment returns sorted tombstones that do not overlap, and that give each row
// the winning deletion of those in ranges. Neighbours with one deletion are joined.
func Fragment(ranges []RangeTombstone) []RangeTombstone {
	if len(ranges) <= 1 {
		return slices.DeleteFunc(slices.Clip(ranges), func(r RangeTombstone) bool { return r.IsEmpty() })
	}
	half := len(ranges) / 2
	return overlay(Fragment(slices.Clone(ranges[:half])), Fragment(slices.Clone(ranges[half:])))
}

// overlay merges two lists of fragments, using them up.
func overlay(a, b []RangeTombstone) []RangeTombstone {
	merged := make([]RangeTombstone, 0, len(a)+len(b))
	for len(a) > 0 || len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && bytes.Compare(b[0].Start, a[0].Start) < 0 {
			a, b = b, a
		}
		// The next piece starts where a does, and ends where either list changes.
		piece := a[0]
		switch {
		case len(b) == 0:
		case bytes.Equal(b[0].Start, piece.Start):
			piece = RangeTombstone{piece.Intersect(b[0].Slice), piece.Deletion.Max(b[0].Deletion)}
			b = advance(b, piece.End)
		case bytes.Compare(b[0].Start, piece.End) < 0:
			piece.End = b[0].Start
		}
		a = advance(a, piece.End)

		if last := len(merged) - 1; last >= 0 && merged[last].Deletion == piece.Deletion && bytes.Equal(merged[last].End, piece.Start) {
			merged[last].End = piece.End
		} else {
			merged = append(merged, piece)
		}
	}
	return merged
}

func advance(fragments []RangeTombstone, to []byte) []RangeTombstone {
	if fragments[0].Start = to; fragments[0].IsEmpty() {
		return fragments[1:]
	}
	return fragments
}
