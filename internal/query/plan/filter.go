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
	key    []byte
	values [][]byte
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
		if t.key, err = r.key.Eval(env); err != nil {
			return t, err
		}
		if state := missing(t.key); state != "" {
			return t, cql.Invalidf("Unsupported %s map key for column %s", state, name)
		}
		what = "map value"
	}
	if t.values, err = r.appendValues(nil, env); err != nil {
		return t, err
	}
	for _, value := range t.values {
		if value == nil && r.first().Type == cql.Counter {
			return t, cql.Invalidf("Invalid null value for counter increment/decrement, or comparison, of column %s", name)
		}
		if state := missing(value); state != "" {
			return t, cql.Invalidf("Unsupported %s %s for column %s", state, what, name)
		}
	}
	if r.Op == syntax.In {
		slices.SortFunc(t.values, r.first().Type.Compare)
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
	for i, column := range t.Columns {
		value := row.Value(column)
		switch {
		case value == nil:
			return false, nil
		case t.Op == syntax.In:
			_, found := slices.BinarySearchFunc(t.values, value, column.Type.Compare)
			return found, nil
		case t.key != nil:
			entry, err := lookUp(column.Type, value, t.key)
			return entry != nil && column.Type.Params[1].Compare(entry, t.values[0]) == 0, err
		case t.isContains():
			return t.contains(value)
		case t.pattern != nil:
			return t.pattern.Matches(value), nil
		case !holds(t.Op, column.Type.Compare(value, t.values[i])):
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
		return contains(t.first().Type, collection, t.Op, t.values[0])
	}
	return anyPart(t.first().Type, collection, t.Op, func(_ *cql.Type, part []byte) bool { return t.pattern.Matches(part) })
}

// contains evaluates CONTAINS or CONTAINS KEY.
func contains(t *cql.Type, collection []byte, op syntax.Operator, wanted []byte) (bool, error) {
	return anyPart(t, collection, op, func(t *cql.Type, part []byte) bool { return t.Compare(part, wanted) == 0 })
}

func anyPart(t *cql.Type, collection []byte, op syntax.Operator, matches func(*cql.Type, []byte) bool) (bool, error) {
	parts, err := split(t, collection)
	param := len(t.Params) - 1
	if op == syntax.ContainsKey {
		param = 0
	}
	for i := param; i < len(parts); i += len(t.Params) {
		if matches(t.Params[param], parts[i]) {
			return true, nil
		}
	}
	return false, err
}

// lookUp returns a map's value for a key, or nil.
func lookUp(t *cql.Type, entries, key []byte) ([]byte, error) {
	parts, err := split(t, entries)
	for i := 0; i+1 < len(parts); i += 2 {
		if t.Params[0].Compare(parts[i], key) == 0 {
			return parts[i+1], nil
		}
	}
	return nil, err
}
