package mutation

import "math"

// KeyColumn marks the cell by which a row of a view is placed: a copy of the base
// cell that its key was made from. Of two versions of such a row, the one whose key
// cell wins replaces the other whole, so nothing returns from the time before the
// base row last had another key. With equal key cells they merge as usual.
const KeyColumn ColumnID = math.MaxUint32

// KeyCell returns the cell of KeyColumn in a normalized row, or nil.
func (r *Row) KeyCell() *Cell {
	if last := len(r.Cells) - 1; last >= 0 && r.Cells[last].Column == KeyColumn {
		return &r.Cells[last]
	}
	return nil
}

// Retraction returns the row of a view that says that its base row no longer has this key, but that of cell.
// It is purged as a tombstone made now would be.
func Retraction(key []byte, cell Cell, now Seconds) Row {
	cell.Column = KeyColumn
	return Row{Key: key, Marker: Tombstone(cell.Timestamp, now), Cells: []Cell{cell}}
}

// IsRetracted reports whether r is a Retraction.
func (r *Row) IsRetracted() bool { return r.Marker.State == Deleted }
