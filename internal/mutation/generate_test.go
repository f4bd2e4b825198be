package mutation

import (
	"math"

	"pgregory.net/rapid"
)

// The generators draw from few values, so that ties and overlaps are common.

func drawVersion(t *rapid.T, states ...State) Version {
	timestamp := rapid.SampledFrom([]Timestamp{Never + 1, -1, 0, 1, 2, math.MaxInt64}).Draw(t, "timestamp")
	now := Seconds(rapid.IntRange(100, 102).Draw(t, "now"))
	switch rapid.SampledFrom(states).Draw(t, "state") {
	case Live:
		return Written(timestamp, 0, now)
	case Expiring:
		return Written(timestamp, rapid.Int32Range(1, 3).Draw(t, "ttl"), now)
	case Deleted:
		return Tombstone(timestamp, now)
	}
	return Version{}
}

func drawByte(t *rapid.T, last byte) []byte { return []byte{rapid.ByteRange(1, last).Draw(t, "byte")} }

// collection is the one column that has parts.
const collection ColumnID = 1

func drawCell(t *rapid.T) Cell {
	cell := Cell{Version: drawVersion(t, Live, Expiring, Deleted), Column: ColumnID(rapid.IntRange(0, 2).Draw(t, "column"))}
	if cell.Column == collection && (cell.State != Deleted || rapid.Bool().Draw(t, "part")) {
		cell.Path, cell.Element = drawByte(t, 2), drawByte(t, 2)
	}
	if cell.State != Deleted {
		cell.Value = drawByte(t, 2)
	}
	return cell
}

func drawRow(t *rapid.T) Row {
	return Row{
		Key: drawByte(t, 2), Clustering: [][]byte{drawByte(t, 2)},
		Marker: drawVersion(t, Absent, Live, Expiring), Deletion: drawVersion(t, Absent, Absent, Deleted),
		Cells: rapid.SliceOfN(rapid.Custom(drawCell), 0, 5).Draw(t, "cells"),
	}
}

const lastBound = 8

func drawRange(t *rapid.T) RangeTombstone {
	return RangeTombstone{Slice{drawByte(t, lastBound), drawByte(t, lastBound)}, drawVersion(t, Deleted)}
}

func drawMutation(t *rapid.T) *Mutation {
	m := &Mutation{Partition: Partition{
		Deletion: drawVersion(t, Absent, Deleted),
		Static:   Row{Cells: rapid.SliceOfN(rapid.Custom(drawCell), 0, 3).Draw(t, "static")},
		Ranges:   rapid.SliceOfN(rapid.Custom(drawRange), 0, 3).Draw(t, "ranges"),
		Rows:     rapid.SliceOfN(rapid.Custom(drawRow), 0, 3).Draw(t, "rows"),
	}}
	m.Normalize()
	return m
}
