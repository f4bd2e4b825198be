package plan

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/index"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Filter is a set of relations with their values.
type Filter []test

type test struct {
	*Relation
	// key is that of a map's entry, and path that of its cell.
	key, path []byte
	values    [][]byte
	// operands are the values. For IN they are sorted.
	operands []cql.Operand
	// pattern, unless it is nil, takes the place of values.
	pattern *index.Pattern
}

// Filter returns the tests that a whole partition must pass, and those for each of its rows.
func (w *Where) Filter(env *expr.Env) (partition, row Filter, err error) {
	for _, r := range w.Filters {
		t, err := r.test(env)
		if err != nil {
			return nil, nil, err
		}
		if kind := r.first().Kind; kind == schema.PartitionKey || kind == schema.Static {
			partition = append(partition, t)
		} else {
			row = append(row, t)
		}
	}
	return partition, row, nil
}

func (r *Relation) test(env *expr.Env) (t test, err error) {
	t.Relation = r
	name := r.first().Name
	if r.Form == syntax.OnTuple && r.Op != syntax.Equal && len(r.Columns) > 1 {
		if r.Op == syntax.In {
			return t, cql.Invalidf("Multicolumn IN filters are not supported")
		}
		return t, cql.Invalidf("Multi-column slice restrictions cannot be used for filtering.")
	}
	what := "value"
	if r.key != nil {
		key, err := r.key.Eval(env)
		if err != nil {
			return t, err
		}
		if state := missing(key); state != "" {
			return t, cql.Invalidf("Unsupported %s map key for column %s", state, name)
		}
		t.key, t.path, what = key, expr.ElementPath(r.first().Type, key), "map value"
	}
	if t.values, err = r.appendValues(nil, env); err != nil {
		return t, err
	}
	t.operands = make([]cql.Operand, len(t.values))
	for i, value := range t.values {
		if value == nil && r.first().Type == cql.Counter {
			return t, cql.Invalidf("Invalid null value for counter increment/decrement, or comparison, of column %s", name)
		}
		if state := missing(value); state != "" {
			return t, cql.Invalidf("Unsupported %s %s for column %s", state, what, name)
		}
		of := r.Columns[i%r.width()].Type
		if r.isContains() {
			of = of.Params[searched(of, r.Op)]
		}
		t.operands[i] = of.Operand(value)
	}
	if r.Op == syntax.In {
		slices.SortFunc(t.operands, cql.Operand.Compare)
	}
	t.pattern, err = r.pattern(t.values)
	return t, err
}

// Matches reports whether a row passes every test.
func (f Filter) Matches(row *expr.Row) (bool, error) {
	for i := range f {
		if ok, err := f[i].matches(row); !ok {
			return false, err
		}
	}
	return true, nil
}

func (t *test) matches(row *expr.Row) (bool, error) {
	if t.Form == syntax.OnElement {
		entry := row.Part(t.first(), t.path)
		return entry != nil && t.operands[0].CompareTo(entry) == 0, nil
	}
	for i, column := range t.Columns {
		value := row.Value(column)
		switch {
		case value == nil:
			return false, nil
		case t.Op == syntax.In:
			_, found := slices.BinarySearchFunc(t.operands, column.Type.Operand(value), cql.Operand.Compare)
			return found, nil
		case t.isContains():
			return t.contains(value)
		case t.pattern != nil:
			return t.pattern.Matches(value), nil
		case !holds(t.Op, -t.operands[i].CompareTo(value)):
			return false, nil
		}
	}
	return true, nil
}

// holds reports whether an operator is true of two values, given their order.
func holds(op syntax.Operator, order int) bool {
	switch op {
	case syntax.NotEqual:
		return order != 0
	case syntax.Less:
		return order < 0
	case syntax.LessOrEqual:
		return order <= 0
	case syntax.Greater:
		return order > 0
	case syntax.GreaterOrEqual:
		return order >= 0
	}
	return order == 0
}

func (t *test) contains(collection []byte) (bool, error) {
	if t.pattern == nil {
		return contains(t.first().Type, collection, t.Op, t.operands[0])
	}
	return anyPart(t.first().Type, collection, t.Op, t.pattern.Matches)
}

// contains evaluates CONTAINS or CONTAINS KEY.
func contains(t *cql.Type, collection []byte, op syntax.Operator, wanted cql.Operand) (bool, error) {
	return anyPart(t, collection, op, func(part []byte) bool { return wanted.CompareTo(part) == 0 })
}

// searched returns which parameter of a collection's type an operator looks at.
func searched(t *cql.Type, op syntax.Operator) int {
	if op == syntax.ContainsKey {
		return 0
	}
	return len(t.Params) - 1
}

func anyPart(t *cql.Type, collection []byte, op syntax.Operator, matches func([]byte) bool) (bool, error) {
	parts, err := split(t, collection)
	for i := searched(t, op); i < len(parts); i += len(t.Params) {
		if matches(parts[i]) {
			return true, nil
		}
	}
	return false, err
}
