package expr

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"sort"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Row is a row as a statement sees it: live cells only. Its bytes belong to the
// reader and change with the next row, so copy what must last.
type Row struct {
	PartitionKey [][]byte
	// Static is nil where the partition has no static cells. Regular is nil where it has nothing else.
	Static, Regular *mutation.Row
}

func (r *Row) holding(column *schema.Column) *mutation.Row {
	if column.Kind == schema.Static {
		return r.Static
	}
	return r.Regular
}

// Cells returns the live cells of a static or regular column.
func (r *Row) Cells(column *schema.Column) []mutation.Cell {
	row := r.holding(column)
	if row == nil {
		return nil
	}
	return row.Column(column.ID)
}

// Part returns one element, map value or field of a column that is not frozen, without putting the whole together.
func (r *Row) Part(column *schema.Column, path []byte) []byte {
	row := r.holding(column)
	if row == nil {
		return nil
	}
	i, found := sort.Find(len(row.Cells), func(i int) int {
		return cmp.Or(cmp.Compare(column.ID, row.Cells[i].Column), bytes.Compare(path, row.Cells[i].Path))
	})
	switch {
	case !found:
		return nil
	case column.Type.Kind == cql.KindSet:
		return row.Cells[i].Element
	}
	return row.Cells[i].Value
}

// Value returns a column's value, put together from its cells.
func (r *Row) Value(column *schema.Column) []byte {
	switch column.Kind {
	case schema.PartitionKey:
		return r.PartitionKey[column.Position]
	case schema.Clustering:
		// A row of a compact table may lack its last clustering values.
		if r.Regular == nil || column.Position >= len(r.Regular.Clustering) {
			return nil
		}
		return r.Regular.Clustering[column.Position]
	}
	cells := r.Cells(column)
	switch {
	case len(cells) == 0:
		return nil
	case column.Type == cql.Counter:
		return cql.EncodeInt64(mutation.CounterTotal(cells))
	case column.Type.IsMultiCell():
		return column.Type.Join(parts(column.Type, cells))
	}
	return cells[0].Value
}

// FieldPath returns the path of the cell that holds a field of a user type that is not frozen.
func FieldPath(field int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(field)) }

// FieldOf returns which field a cell of a user type holds.
func FieldOf(cell *mutation.Cell) int { return int(binary.BigEndian.Uint16(cell.Path)) }

// ElementPath returns the path of the cell that holds an element of a set or a key of a map.
func ElementPath(collection *cql.Type, element []byte) []byte {
	return collection.Params[0].AppendOrdered(nil, element)
}

func parts(t *cql.Type, cells []mutation.Cell) [][]byte {
	if t.Kind == cql.KindUDT {
		fields := make([][]byte, len(t.Params))
		for i := range cells {
			// A field beyond these was added after the statement was bound.
			if field := FieldOf(&cells[i]); field < len(fields) {
				fields[field] = cells[i].Value
			}
		}
		return fields
	}
	elements := make([][]byte, 0, len(cells)*len(t.Params))
	for i := range cells {
		if t.Kind != cql.KindList {
			elements = append(elements, cells[i].Element)
		}
		if t.Kind != cql.KindSet {
			elements = append(elements, cells[i].Value)
		}
	}
	return elements
}
