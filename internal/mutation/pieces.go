package mutation

import "slices"

// cellOverhead is about the most that a cell takes beside its path and values, when encoded.
const cellOverhead = 32

// Pieces cuts a normalized row into rows that merge back into it, in any order. A piece ends
// with the cell that brings it to size bytes. Each has the row's marker, deletion and key cell.
func (r *Row) Pieces(size int) (pieces []Row) {
	cells, key := r.Cells, r.KeyCell()
	if key != nil {
		cells = cells[:len(cells)-1]
	}
	for len(cells) > 0 || pieces == nil {
		count := fitting(cells, size)
		piece := *r
		if piece.Cells, cells = slices.Clip(cells[:count]), cells[count:]; key != nil {
			piece.Cells = append(piece.Cells, *key)
		}
		pieces = append(pieces, piece)
	}
	return pieces
}

// IsLargerThan reports whether Pieces could make more than one of r.
func (r *Row) IsLargerThan(size int) bool { return fitting(r.Cells, size) < len(r.Cells) }

// fitting returns how many of the first cells it takes to reach size.
func fitting(cells []Cell, size int) (count int) {
	for ; count < len(cells) && size > 0; count++ {
		size -= cellOverhead + len(cells[count].Path) + len(cells[count].Element) + len(cells[count].Value)
	}
	return count
}
