package plan

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/expr"
)

// editor turns operations into the cells of one row.
type editor struct {
	env             *expr.Env
	builder         *Builder
	live, tombstone mutation.Version

	row *mutation.Row
	// stored is the row's live cells, where an operation reads first and the row exists.
	stored *mutation.Row
}

func (e *editor) edit(row, stored *mutation.Row, operations []*operation) (err error) {
	e.row, e.stored = row, stored
	first := len(row.Cells)
	row.Cells = slices.Grow(row.Cells, len(operations))
	for _, op := range operations {
		var key, value []byte
		if op.key != nil {
			if key, err = op.key.Eval(e.env); err != nil {
				return err
			}
		}
		if op.value != nil {
			if value, err = op.value.Eval(e.env); err != nil {
				return err
			}
		}
		// An unset value changes nothing, but a subscript is checked all the same.
		if cql.IsUnset(value) && op.key == nil {
			continue
		}
		if err := op.apply(e, op, key, value); err != nil {
			return err
		}
	}
	size := versionBytes + totalBytes(row.Clustering)
	for i := first; i < len(row.Cells); i++ {
		cell := &row.Cells[i]
		size += versionBytes + len(cell.Element) + len(cell.Value)
	}
	return e.builder.grow(size)
}

// put adds a cell, or for a null value its tombstone.
func (e *editor) put(op *operation, path, element, value []byte) {
	cell := mutation.Cell{Version: e.live, Column: op.column.ID, Path: path, Element: element, Value: value}
	switch {
	case cql.IsUnset(value):
		return
	case value == nil:
		cell.Version, cell.Element = e.tombstone, nil
	}
	e.row.Cells = append(e.row.Cells, cell)
}

// freshPaths returns paths that no cell has yet. They sort after all earlier ones, or before them.
//
//	| time, negated to prepend: 8 | node: 4 | position: 4 |
func (e *editor) freshPaths(count int, before bool) [][]byte {
	time, node := e.builder.Source.Unique()
	if before {
		time = -time
	}
	paths, data := make([][]byte, count), make([]byte, 0, 16*count)
	for i := range paths {
		data = binary.BigEndian.AppendUint64(data, uint64(time^math.MinInt64))
		data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(data, node), uint32(i))
		paths[i] = data[16*i : 16*i+16 : 16*i+16]
	}
	return paths
}

// list returns the live cells of a list, with this statement's earlier changes.
func (e *editor) list(op *operation) []mutation.Cell {
	var row mutation.Row
	if e.stored != nil {
		row.Cells = slices.Clone(e.stored.Column(op.column.ID))
	}
	row.Cells = append(row.Cells, e.row.Cells...)
	row.Normalize()
	row.Filter(func(cell *mutation.Cell) bool { return cell.Column == op.column.ID && cell.State != mutation.Deleted })
	return row.Cells
}

func setColumn(e *editor, op *operation, _, value []byte) error {
	if !op.column.Type.IsMultiCell() {
		e.put(op, nil, nil, value)
		return nil
	}
	// The old parts are deleted just before the new ones are written, since a deletion wins a tie.
	clearing := mutation.Cell{Version: e.tombstone, Column: op.column.ID}
	clearing.Timestamp--
	e.row.Cells = append(e.row.Cells, clearing)
	return addParts(e, op, nil, value)
}

func deleteColumn(e *editor, op *operation, _, _ []byte) error {
	e.put(op, nil, nil, nil)
	return nil
}

// split is Type.Split, but takes null for no parts.
func split(t *cql.Type, value []byte) ([][]byte, error) {
	if len(value) == 0 {
		return nil, nil
	}
	return t.Split(value)
}

func addParts(e *editor, op *operation, _, value []byte) error {
	t := op.column.Type
	if t.Kind == cql.KindList {
		return e.extendList(op, value, false)
	}
	parts, err := split(t, value)
	e.row.Cells = slices.Grow(e.row.Cells, len(parts))
	for i, part := range parts {
		switch {
		case t.Kind == cql.KindUDT && part != nil:
			e.put(op, expr.FieldPath(i), nil, part)
		case t.Kind == cql.KindSet:
			e.put(op, expr.ElementPath(t, part), part, []byte{})
		case t.Kind == cql.KindMap && i%2 == 0:
			e.put(op, expr.ElementPath(t, part), part, parts[i+1])
		}
	}
	return err
}

func prepend(e *editor, op *operation, _, value []byte) error { return e.extendList(op, value, true) }

func (e *editor) extendList(op *operation, value []byte, before bool) error {
	elements, err := split(op.column.Type, value)
	for i, path := range e.freshPaths(len(elements), before) {
		if elements[i] == nil {
			return cql.Invalidf("null is not supported inside collections")
		}
		e.put(op, path, nil, elements[i])
	}
	return err
}

func removeKeys(e *editor, op *operation, _, value []byte) error {
	keys, err := split(op.value.Type(), value)
	for _, key := range keys {
		e.put(op, expr.ElementPath(op.column.Type, key), nil, nil)
	}
	return err
}

func removeFromList(e *editor, op *operation, _, value []byte) error {
	elements, err := split(op.column.Type, value)
	unwanted := make(map[string]bool, len(elements))
	for _, element := range elements {
		unwanted[string(element)] = true
	}
	for _, cell := range e.list(op) {
		if unwanted[string(cell.Value)] {
			e.put(op, cell.Path, nil, nil)
		}
	}
	return err
}

func setListElement(e *editor, op *operation, key, value []byte) error {
	deletes := op.value == nil
	if deletes && cql.IsUnset(key) {
		return nil
	}
	if len(key) == 0 {
		return cql.Invalidf("Invalid %s value for list index", cmp.Or(missing(key), "empty"))
	}
	cells, index := e.list(op), cql.DecodeInt(key)
	switch {
	case len(cells) == 0 && deletes:
		return cql.Invalidf("Attempted to delete an element from a list which is null")
	case len(cells) == 0:
		return cql.Invalidf("Attempted to set an element on a list which is null")
	case index < 0 || index >= int64(len(cells)):
		return cql.Invalidf("List index %d out of bound, list has size %d", index, len(cells))
	}
	e.put(op, cells[index].Path, nil, value)
	return nil
}

// setEntry sets or deletes an entry of a map, or deletes an element of a set.
func setEntry(e *editor, op *operation, key, value []byte) error {
	t := op.column.Type
	if state := missing(key); state != "" && t.Kind == cql.KindSet {
		return cql.Invalidf("Invalid %s set element", state)
	} else if state != "" {
		return cql.Invalidf("Invalid %s map key", state)
	}
	e.put(op, expr.ElementPath(t, key), key, value)
	return nil
}

func setField(e *editor, op *operation, _, value []byte) error {
	e.put(op, expr.FieldPath(op.field), nil, value)
	return nil
}

// increment leaves the amount under a path of its own, for the coordinator to add to a shard.
func increment(e *editor, op *operation, _, value []byte) error {
	if len(value) == 0 {
		return cql.Invalidf("Invalid null value for counter increment")
	}
	e.put(op, e.freshPaths(1, false)[0], nil, value)
	return nil
}

func decrement(e *editor, op *operation, _, value []byte) error {
	amount := cql.DecodeInt(value)
	if amount == math.MinInt64 {
		return cql.Invalidf("The negation of %d overflows supported counter precision (signed 8 bytes integer)", amount)
	}
	if len(value) > 0 {
		value = cql.EncodeInt64(-amount)
	}
	return increment(e, op, nil, value)
}
