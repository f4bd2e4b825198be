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
	switch {
	case source.Key != nil && t.Kind == cql.KindSet && !t.Frozen:
		err = cql.Invalidf("Invalid operation (%s[...] = ...) for set column %[1]s", name)
	case source.Key != nil:
		if err = b.element(op, source.Key, "Invalid operation ("+name+"[...] = ...)"); err == nil {
			name, t = "value("+name+")", t.Params[len(t.Params)-1]
		}
	case source.Field != nil:
		if err = op.chooseField(source.Field.Text, "Invalid operation ("+name+"."+source.Field.Text+" = ...)"); err == nil {
			name, t = name+"."+source.Field.Text, t.Params[op.field]
		}
	case source.Op != syntax.Assign:
		t, err = op.chooseCombination(source.Op)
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

func (b *binder) deletion(target syntax.Target) (*operation, error) {
	column, err := b.Column(target.Column)
	if err != nil {
		return nil, err
	}
	op := &operation{column: column, apply: deleteColumn}
	switch {
	case column.IsKey():
		err = cql.Invalidf("Invalid identifier %s for deletion (should not be a PRIMARY KEY part)", column.Name)
	case target.Key != nil:
		err = b.element(op, target.Key, "Invalid deletion operation")
	case target.Field != nil:
		err = op.chooseField(target.Field.Text, "Invalid field deletion operation")
	}
	return op, err
}

// element makes op change one element of a collection. Refusal begins its errors.
func (b *binder) element(op *operation, key syntax.Expr, refusal string) (err error) {
	t := op.column.Type
	switch {
	case !t.IsCollection():
		return cql.Invalidf("%s for non collection column %s", refusal, op.column.Name)
	case t.Frozen:
		return cql.Invalidf("%s for frozen collection column %s", refusal, op.column.Name)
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

func (op *operation) chooseField(name, refusal string) error {
	t := op.column.Type
	op.apply, op.field = setField, slices.Index(t.Fields, name)
	switch {
	case t.Kind != cql.KindUDT:
		return cql.Invalidf("%s for non-UDT column %s", refusal, op.column.Name)
	case t.Frozen:
		return cql.Invalidf("%s for frozen UDT column %s", refusal, op.column.Name)
	case op.field < 0:
		return cql.Invalidf("UDT column %s does not have a field named %s", op.column.Name, name)
	}
	return nil
}

// chooseCombination sets op to add to, or take from, its column, and returns the type of what it needs for that.
func (op *operation) chooseCombination(how syntax.AssignmentOp) (*cql.Type, error) {
	t := op.column.Type
	refuse := func(what string) error {
		shape := map[syntax.AssignmentOp]string{syntax.Add: "%[1]s + ...", syntax.Subtract: "%[1]s - ...", syntax.Prepend: "... + %[1]s"}[how]
		return cql.Invalidf("Invalid operation (%[1]s = "+shape+") for %[2]s column %[1]s", op.column.Name, what)
	}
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
