package mutation

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// merge leaves its arguments as they were.
func merge(mutations ...*Mutation) *Mutation {
	merged := new(Mutation)
	for _, m := range mutations {
		p := m.Partition
		p.Rows = nil
		for i := range m.Rows {
			p.Rows = append(p.Rows, *m.Rows[i].Clone())
		}
		merged.Absorb(&p)
	}
	merged.Normalize()
	return merged
}

// requireSame compares by printing, which takes nil and empty slices for equal.
func requireSame(t rapid.TB, what string, got, want any) {
	t.Helper()
	if got, want := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); got != want {
		t.Fatalf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func TestMergeLaws(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := drawMutation(t), drawMutation(t), drawMutation(t)
		requireSame(t, "commutative", merge(a, b), merge(b, a))
		requireSame(t, "associative", merge(merge(a, b), c), merge(a, merge(b, c)))
		requireSame(t, "in one go", merge(a, b, c), merge(merge(a, b), c))
		requireSame(t, "idempotent", merge(a, a), a)
	})
}

func TestWhichCellWins(t *testing.T) {
	cell := func(version Version, value string) Cell { return Cell{Version: version, Value: []byte(value)} }
	for name, pair := range map[string][2]Cell{
		"later timestamp":          {cell(Written(2, 0, 0), "a"), cell(Tombstone(1, 9), "")},
		"tombstone in a tie":       {cell(Tombstone(1, 0), ""), cell(Written(1, 5, 9), "z")},
		"expiring in a tie":        {cell(Written(1, 5, 0), "a"), cell(Written(1, 0, 0), "z")},
		"later expiry in a tie":    {cell(Written(1, 6, 0), "a"), cell(Written(1, 5, 0), "z")},
		"shorter TTL, same expiry": {cell(Written(1, 5, 1), "a"), cell(Written(1, 6, 0), "z")},
		"greater value in a tie":   {cell(Written(1, 0, 0), "\x80"), cell(Written(1, 0, 0), "\x7f")},
	} {
		row := Row{Cells: []Cell{pair[1], pair[0], pair[1]}}
		row.Normalize()
		requireSame(t, name, row.Cells, pair[:1])
	}
}

func TestFragmentGivesEachKeyItsWinningDeletion(t *testing.T) {
	deletionOf := func(ranges []RangeTombstone, key []byte) (deletion Version) {
		for _, r := range ranges {
			if r.Contains(key) {
				deletion = deletion.Max(r.Deletion)
			}
		}
		return deletion
	}
	rapid.Check(t, func(t *rapid.T) {
		ranges := rapid.SliceOfN(rapid.Custom(drawRange), 0, 12).Draw(t, "ranges")
		fragments := Fragment(slices.Clone(ranges))
		for key := range byte(lastBound + 1) {
			requireSame(t, fmt.Sprint("key ", key), deletionOf(fragments, []byte{key}), deletionOf(ranges, []byte{key}))
		}
		var last RangeTombstone
		for _, fragment := range fragments {
			gap := bytes.Compare(fragment.Start, last.End)
			if fragment.IsEmpty() || gap < 0 || gap == 0 && fragment.Deletion == last.Deletion {
				t.Fatalf("%v follows %v", fragment, last)
			}
			last = fragment
		}
	})
}

func TestColumnFindsItsCells(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		row := drawRow(t)
		row.Normalize()
		for id := range ColumnID(4) {
			want := slices.DeleteFunc(slices.Clone(row.Cells), func(cell Cell) bool { return cell.Column != id })
			requireSame(t, "cells", row.Column(id), want)
		}
	})
}

func TestCleanKeepsWhatIsLive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		garbage := Garbage{Now: 103, Horizon: Seconds(rapid.IntRange(100, 103).Draw(t, "horizon"))}
		row, under := drawRow(t), drawVersion(t, Absent, Deleted)
		row.Normalize()
		live := func() []any {
			row := row.Clone()
			row.Shadow(under)
			row.Filter(func(cell *Cell) bool { return cell.IsLive(garbage.Now) })
			return []any{row.Marker.IsLive(garbage.Now), row.Cells}
		}
		wasLive, stored := live(), row.Append(nil)
		changed := garbage.Clean(&row, under)
		requireSame(t, "live data", live(), wasLive)
		requireSame(t, "changed", changed, !bytes.Equal(row.Append(nil), stored))
		requireSame(t, "changed again", garbage.Clean(&row, under), false)
	})
}
