package plan

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
)

// liveList is a stored list, with those changes to it that are among the first seen cells of the editor's row.
type liveList struct {
	mutation.Row
	seen int
}

// list returns the live cells of a list, with this statement's earlier changes. They must not be changed.
func (e *editor) list(op *operation) ([]mutation.Cell, error) {
	id := op.column.ID
	list := e.lists[id]
	if list == nil {
		if list = (&liveList{seen: e.first}); e.stored != nil {
			list.Cells = slices.Clone(e.stored.Column(id))
		}
		if e.lists == nil {
			e.lists = map[mutation.ColumnID]*liveList{}
		}
		e.lists[id] = list
	}
	fresh := e.row.Cells[list.seen:]
	list.seen = len(e.row.Cells)
	if e.builder.listWork += len(list.Cells) + len(fresh); e.builder.listWork > maxListWork {
		return nil, errListWork
	}
	for _, cell := range fresh {
		if cell.Column != id {
			continue
		}
		at := len(list.Cells)
		// A few cells are put in their places, which spares Normalize a sort.
		if len(fresh) <= 16 {
			at, _ = slices.BinarySearchFunc(list.Cells, cell.Path, func(c mutation.Cell, path []byte) int { return bytes.Compare(c.Path, path) })
		}
		list.Cells = slices.Insert(list.Cells, at, cell)
	}
	list.Normalize()
	list.Filter(func(cell *mutation.Cell) bool { return cell.State != mutation.Deleted })
	return list.Cells, nil
}

func removeFromList(e *editor, op *operation, _, value []byte) error {
	elements, err := split(op.column.Type, value)
	if err != nil {
		return err
	}
	unwanted := make(map[string]bool, len(elements))
	for _, element := range elements {
		unwanted[string(element)] = true
	}
	cells, err := e.list(op)
	for i := 0; i < len(cells) && err == nil; i++ {
		if unwanted[string(cells[i].Value)] {
			e.put(op, cells[i].Path, nil, nil)
			err = e.builder.weigh(itemBytes)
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
	cells, err := e.list(op)
	index := cql.DecodeInt(key)
	switch {
	case err != nil:
		return err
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
