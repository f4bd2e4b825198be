package mutation

import (
	"testing"

	"pgregory.net/rapid"
)

func TestPiecesMergeBackInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		row := drawRow(t)
		if rapid.Bool().Draw(t, "in a view") {
			row.Cells = append(row.Cells, Cell{Version: drawVersion(t, Live), Column: KeyColumn, Value: []byte{1}})
		}
		row.Normalize()
		pieces := row.Pieces(rapid.IntRange(1, 4*cellOverhead).Draw(t, "size"))
		merged := Row{Key: row.Key}
		for _, piece := range rapid.Permutation(pieces).Draw(t, "order") {
			requireSame(t, "a piece's key cell", piece.KeyCell(), row.KeyCell())
			merged.Absorb(&piece)
			merged.Normalize()
		}
		requireSame(t, "the merged row", merged, row)
	})
}
