package plan

import (
	"slices"
	"sort"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Condition is one bound test of an IF clause.
type Condition struct {
	Column *schema.Column
	// It tests the column, its element under key, or its field, which is -1 for none.
	key   expr.Expr
	field int
	// t is the type of what is tested.
	t  *cql.Type
	op syntax.Operator
	// The right side is values, or for IN ? the one list.
	values []expr.Expr
	list   expr.Expr
}

func (b *binder) condition(source *syntax.Condition) (*Condition, error) {
	column, err := b.Column(source.Column)
	if err != nil {
		return nil, err
	}
	c := &Condition{Column: column, field: -1, t: column.Type, op: source.Op}
	name, err := b.conditionTarget(c, source.Target)
	if err != nil {
		return nil, err
	}
	t := c.t
	switch {
	case c.op.IsRange() && t.HasDuration() && t != cql.Duration:
		return nil, cql.Invalidf("Slice conditions are not supported on %s", t.DurationHolders("vectors of durations"))
	case c.op.IsRange() && t.HasDuration():
		return nil, cql.Invalidf("Slice conditions ( %s ) are not supported on durations", c.op)
	case c.op == syntax.Contains || c.op == syntax.ContainsKey:
		if name, t, err = containedPart(&schema.Column{Name: name, Type: t}, c.op); err != nil {
			return nil, err
		}
	}
	values := source.List
	if c.op == syntax.In && source.Value != nil {
		c.list, err = b.Term(source.Value, "in("+name+")", cql.ListOf(t))
		return c, err
	} else if c.op != syntax.In {
		values = []syntax.Expr{source.Value}
	}
	c.values = make([]expr.Expr, len(values))
	for i, value := range values {
		if c.values[i], err = b.Term(value, name, t); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// conditionTarget binds the left side of a condition, and returns its name.
func (b *binder) conditionTarget(c *Condition, target syntax.Target) (name string, err error) {
	name, t := c.Column.Name, c.Column.Type
	switch {
	case c.Column.IsKey():
		return "", cql.Invalidf("PRIMARY KEY column '%s' cannot have IF conditions", name)
	case t == cql.Counter:
		return "", cql.Invalidf("Conditions on counters are not supported")
	case target.Key != nil && !t.IsCollection():
		return "", cql.Invalidf("Invalid element access syntax for non-collection column %s", name)
	case target.Key != nil && t.Kind == cql.KindSet:
		return "", cql.Invalidf("Invalid element access syntax for set column %s", name)
	case target.Key != nil:
		c.t = t.Params[len(t.Params)-1]
		c.key, err = b.subscript(target.Key, c.Column)
		return "value(" + name + ")", err
	case target.Field != nil:
		if c.field = slices.Index(t.Fields, target.Field.Text); c.field < 0 {
			return "", cql.Invalidf("Unknown field %s for column %s", target.Field.Text, name)
		}
		c.t = t.Params[c.field]
		return name + "." + target.Field.Text, nil
	}
	return name, nil
}

// Clause names the kind of w's IF clause. It is empty if there is none.
func (w *Write) Clause() string {
	switch {
	case w.IfExists:
		return "IF EXISTS"
	case w.IfNotExists:
		return "IF NOT EXISTS"
	case len(w.Conditions) > 0:
		return "IF conditions"
	}
	return ""
}

// TestsRow reports whether w's IF clause looks at its row, and not only at static cells.
func (w *Write) TestsRow() bool {
	return (w.IfExists || w.IfNotExists) && !w.StaticOnly || w.testsRegular()
}

// Concerns reports whether a transaction with w in it looks at a static or regular
// column: w tests it, or changes the row that it is in. A failed one shows no others.
func (w *Write) Concerns(column *schema.Column) bool {
	changesRow := len(w.static) > 0 && w.IsConditional()
	if column.Kind == schema.Regular {
		changesRow = len(w.Table.Clustering) == 0 || w.Where.restricts(schema.Clustering)
	}
	return changesRow || slices.ContainsFunc(w.Conditions, func(c *Condition) bool { return c.Column == column })
}

// Holds reports whether a change's IF clause, if it has one, is true of what is stored.
func (c *Change) Holds(stored mutation.LiveRows) (bool, error) {
	row := expr.Row{Static: stored.Static}
	exists := row.Static != nil
	if c.TestsRow() {
		row.Regular = stored.Find(c.Rows[0].Key)
		exists = row.Regular != nil
	}
	if c.IfExists || c.IfNotExists {
		return exists == c.IfExists, nil
	}
	// Each is tested, so that a bad one is an error whatever the others give.
	all := true
	for _, condition := range c.Conditions {
		ok, err := condition.holds(c.Env, &row)
		if err != nil {
			return false, err
		}
		all = all && ok
	}
	return all, nil
}

func (c *Condition) holds(env *expr.Env, row *expr.Row) (bool, error) {
	actual, err := c.target(env, row)
	if err != nil {
		return false, err
	}
	values, err := c.rightSide(env)
	if err != nil {
		return false, err
	}
	operand := c.t.Operand(actual)
	for _, value := range values {
		if c.op == syntax.In && cql.IsUnset(value) {
			continue
		}
		if ok, err := c.compare(operand, value); ok || err != nil {
			return ok, err
		}
	}
	return false, nil
}

func (c *Condition) compare(actual cql.Operand, value []byte) (bool, error) {
	isContains := c.op == syntax.Contains || c.op == syntax.ContainsKey
	absent := "null"
	if !isContains && value != nil && c.t.IsMultiCell() && c.t.IsCollection() {
		// An empty collection that is not frozen is stored as null.
		if parts, err := split(c.t, value); err == nil && len(parts) == 0 && !cql.IsUnset(value) {
			value, absent = nil, "an empty "+c.t.Kind.String()
		}
	}
	switch {
	case cql.IsUnset(value):
		return false, cql.Invalidf("Invalid 'unset' value in condition")
	case value == nil && (isContains || c.op.IsRange()):
		return false, cql.Invalidf("Invalid comparison with %s for operator \"%s\"", absent, c.op)
	case value == nil && actual.Value == nil:
		return c.op != syntax.NotEqual, nil
	case value == nil || actual.Value == nil:
		return c.op == syntax.NotEqual, nil
	case isContains:
		return contains(c.t, actual.Value, c.op, c.t.Params[searched(c.t, c.op)].Operand(value))
	}
	return holds(c.op, actual.CompareTo(value)), nil
}

// target picks what the condition tests out of a row.
func (c *Condition) target(env *expr.Env, row *expr.Row) ([]byte, error) {
	t, position := c.Column.Type, int64(c.field)
	if c.key != nil {
		key, err := c.key.Eval(env)
		switch state := missing(key); {
		case err != nil:
			return nil, err
		case state != "":
			return nil, cql.Invalidf("Invalid %s value for %s element access", state, t.Kind)
		case t.Kind == cql.KindMap:
			return entryOf(row, c.Column, key)
		}
		if position = cql.DecodeInt(key); position < 0 {
			return nil, cql.Invalidf("Invalid negative list index %d", position)
		}
	}
	switch {
	case position < 0:
		return row.Value(c.Column), nil
	case t.Frozen:
		return t.Part(row.Value(c.Column), int(position)), nil
	case t.Kind == cql.KindUDT:
		return row.Part(c.Column, expr.FieldPath(c.field)), nil
	}
	if cells := row.Cells(c.Column); position < int64(len(cells)) {
		return cells[position].Value, nil
	}
	return nil, nil
}

// entryOf returns the value that a map column has for a key, or nil.
func entryOf(row *expr.Row, column *schema.Column, key []byte) ([]byte, error) {
	t := column.Type
	if !t.Frozen {
		return row.Part(column, expr.ElementPath(t, key)), nil
	}
	parts, err := split(t, row.Value(column))
	wanted := t.Params[0].Operand(key)
	if i, found := sort.Find(len(parts)/2, func(i int) int { return wanted.CompareTo(parts[2*i]) }); found {
		return parts[2*i+1], nil
	}
	return nil, err
}

func (c *Condition) rightSide(env *expr.Env) (values [][]byte, err error) {
	if c.list != nil {
		list, err := c.list.Eval(env)
		if err != nil {
			return nil, err
		}
		if state := missing(list); state != "" {
			return nil, cql.Invalidf("Invalid '%s' value in condition: IN needs a list", state)
		}
		return c.list.Type().Split(list)
	}
	values = make([][]byte, len(c.values))
	for i, value := range c.values {
		if values[i], err = value.Eval(env); err != nil {
			return nil, err
		}
	}
	return values, nil
}
