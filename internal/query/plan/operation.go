package plan

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/schema"
)

// operation is a change to one column. A deletion is one that has no value.
type operation struct {
	column *schema.Column
	// key is the subscript, and field the position of a user type's field.
	key, value expr.Expr
	field      int
	readsFirst bool
	apply      func(e *editor, op *operation, key, value []byte) error
}

func (b *binder) assignment(source *syntax.Assignment) (op *operation, err error) {
	column, err := b.Column(source.Column)
	if err != nil {
		return nil, err
	}
	if column.IsKey() {
		return nil, cql.Invalidf("PRIMARY KEY part %s found in SET part", column.Name)
	}
	op = &operation{column: column}
	name, t := column.Name, column.Type
	refuse := func(what string) error {
		return cql.Invalidf("Invalid operation (%s) for %s column %s", b.assignmentText(source), what, column.Name)
	}
	switch {
	case source.Key != nil && t.Kind == cql.KindSet && !t.Frozen:
		err = refuse("set")
	case source.Key != nil:
		if err = b.element(op, source.Key, refuse); err == nil {
			name, t = "value("+name+")", t.Params[len(t.Params)-1]
		}
	case source.Field != nil:
		if err = op.chooseField(source.Field.Text, refuse); err == nil {
			name, t = name+"."+source.Field.Text, t.Params[op.field]
		}
	case source.Op != syntax.Assign:
		t, err = op.chooseCombination(source.Op, refuse)
	case t == cql.Counter:
		err = cql.Invalidf("Cannot set the value of counter column %s (counters can only be incremented/decremented, not set)", name)
	default:
		op.apply = setColumn
	}
	if err != nil {
		return nil, err
	}
	op.value, err = b.Term(source.Value, name, t)
	return op, err
}

func (b *binder) assignmentText(source *syntax.Assignment) string {
	name, value := source.Column.Text, b.Text(source.Value)
	switch {
	case source.Key != nil:
		return name + "[" + b.Text(source.Key) + "] = " + value
	case source.Field != nil:
		return name + "." + source.Field.Text + " = " + value
	case source.Op == syntax.Prepend:
		return name + " = " + value + " + " + name
	case source.Op == syntax.Subtract:
		return name + " = " + name + " - " + value
	}
	return name + " = " + name + " + " + value
}

// refusal makes the error for an operation on the wrong sort of column.
type refusal func(sort string) error

func (b *binder) deletion(target syntax.Target) (*operation, error) {
	column, err := b.Column(target.Column)
	if err != nil {
		return nil, err
	}
	op := &operation{column: column, apply: deleteColumn}
	refuse := func(what string) error {
		return cql.Invalidf("Invalid deletion operation for %s column %s", what, column.Name)
	}
	switch {
	case column.IsKey():
		err = cql.Invalidf("Invalid identifier %s for deletion (should not be a PRIMARY KEY part)", column.Name)
	case target.Key != nil:
		err = b.element(op, target.Key, refuse)
	case target.Field != nil && column.Type.Kind == cql.KindUDT && column.Type.Frozen:
		err = cql.Invalidf("Frozen UDT column %s does not support field deletions", column.Name)
	case target.Field != nil:
		err = op.chooseField(target.Field.Text, refuse)
	}
	return op, err
}

// element makes op change one element of a collection.
func (b *binder) element(op *operation, key syntax.Expr, refuse refusal) (err error) {
	t := op.column.Type
	switch {
	case !t.IsCollection():
		return refuse("non collection")
	case t.Frozen:
		return refuse("frozen collection")
	case t.Kind == cql.KindList:
		op.apply, op.readsFirst = setListElement, true
	default:
		op.apply = setEntry
	}
	op.key, err = b.subscript(key, op.column)
	return err
}

// subscript binds what stands in brackets after a collection.
func (b *binder) subscript(key syntax.Expr, column *schema.Column) (expr.Expr, error) {
	switch t := column.Type; t.Kind {
	case cql.KindList:
		return b.part(key, "idx", column, cql.Int)
	case cql.KindSet:
		return b.part(key, "value", column, t.Params[0])
	default:
		return b.part(key, "key", column, t.Params[0])
	}
}

func (op *operation) chooseField(name string, refuse refusal) error {
	t := op.column.Type
	op.apply, op.field = setField, slices.Index(t.Fields, name)
	switch {
	case t.Kind != cql.KindUDT:
		return refuse("non-UDT")
	case t.Frozen:
		return refuse("frozen UDT")
	case op.field < 0:
		return cql.Invalidf("UDT column %s does not have a field named %s", op.column.Name, name)
	}
	return nil
}

// chooseCombination sets op to add to, or take from, its column, and returns the type of what it needs for that.
func (op *operation) chooseCombination(how syntax.AssignmentOp, refuse refusal) (*cql.Type, error) {
	t := op.column.Type
	switch {
	case how == syntax.Prepend && t.Kind != cql.KindList:
		return nil, refuse("non list")
	case how == syntax.Prepend && t.Frozen:
		return nil, refuse("frozen list")
	case how == syntax.Prepend:
		op.apply = prepend
	case t == cql.Counter && how == syntax.Add:
		op.apply = increment
	case t == cql.Counter:
		op.apply = decrement
	case t.Kind == cql.KindTuple:
		return nil, refuse("tuple")
	case !t.IsCollection():
		return nil, refuse("non counter")
	case t.Frozen:
		return nil, refuse("frozen collection")
	case how == syntax.Add:
		op.apply = addParts
	case t.Kind == cql.KindList:
		op.apply, op.readsFirst = removeFromList, true
	default:
		op.apply = removeKeys
		return cql.SetOf(t.Params[0]), nil
	}
	return t, nil
}
