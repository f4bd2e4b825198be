package expr

import (
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/function"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Selection turns rows into the rows of a result.
type Selection struct {
	Columns []cql.Column
	// Reads holds each column that is read, once.
	Reads []*schema.Column
	// Probed names the masked columns of which it tells, by writetime or ttl, whether they have some part.
	Probed []string
	// HasAggregates means that rows must go through a Group.
	HasAggregates bool

	selectors  []Expr
	aggregates []*aggregate
	// jsonKeys holds what stands before each value in SELECT JSON. It is otherwise nil.
	jsonKeys [][]byte
	keySize  int
}

// Selection binds the selectors of stmt.
func (b *Binder) Selection(stmt *syntax.Select) (*Selection, error) {
	s := &Selection{keySize: len(b.Table.PartitionKey)}
	b.selection, b.guardian = s, b.Catalog.Guardian(b.Table)
	defer func() { b.selection = nil }()

	if len(stmt.Selectors) == 0 {
		s.Reads = slices.Clone(b.Table.Columns)
		for _, c := range b.Table.Columns {
			shown, err := b.shown(c)
			if err != nil {
				return nil, err
			}
			if err := b.addSelector(c.Name, c.Type, shown); err != nil {
				return nil, err
			}
		}
	}
	for _, selector := range stmt.Selectors {
		bound, err := b.bindSelector(selector.Value)
		if err != nil {
			return nil, err
		}
		name := selector.Alias.Text
		if name == "" {
			name = b.Text(selector.Value)
		}
		if err := b.addSelector(name, bound.Type(), bound); err != nil {
			return nil, err
		}
	}
	s.HasAggregates = len(s.aggregates) > 0
	if stmt.JSON {
		s.jsonKeys = jsonKeys(s.Columns)
		s.Columns = []cql.Column{b.describe("[json]", cql.Text)}
	}
	return s, nil
}

func (b *Binder) addSelector(name string, t *cql.Type, selector Expr) error {
	s := b.selection
	s.Columns, s.selectors = append(s.Columns, b.describe(name, t)), append(s.selectors, selector)
	return b.SpendOnColumn(name, t)
}

func jsonKeys(columns []cql.Column) [][]byte {
	keys, separator := make([][]byte, len(columns)), "{"
	for i, c := range columns {
		name := c.Name
		if name != strings.ToLower(name) {
			name = `"` + name + `"`
		}
		keys[i] = append(cql.Text.AppendJSON([]byte(separator), []byte(name)), ": "...)
		separator = ", "
	}
	return keys
}

// Eval appends the result row for env.Row. Its values may share memory with that row.
func (s *Selection) Eval(env *Env, out [][]byte) ([][]byte, error) {
	start := len(out)
	out, err := evalAll(env, s.selectors, out)
	if err != nil || s.jsonKeys == nil {
		return out, err
	}
	var object []byte
	for i, value := range out[start:] {
		if object, err = s.selectors[i].Type().AppendJSONWithin(append(object, s.jsonKeys[i]...), value); err != nil {
			return nil, err
		}
	}
	return append(out[:start], append(object, '}')), nil
}

// bindSelector binds a selector that must tell its own type.
func (b *Binder) bindSelector(e syntax.Expr) (Expr, error) {
	t, err := b.selectorType(e)
	if err != nil {
		return nil, err
	}
	for inner := parenthesized(e, nil); inner != nil; inner = parenthesized(e, nil) {
		e = inner
	}
	return b.bind(e, receiver{selectorName, t})
}

func (b *Binder) selectorType(e syntax.Expr) (*cql.Type, error) {
	t, err := b.typeOf(e)
	if t == nil && err == nil {
		err = cql.Invalidf("Cannot infer type for term %s in selection clause (try using a cast to force a type)", b.Text(e))
	}
	return t, err
}

// bindTypedSelector binds a selector that is not a literal or marker, and so has a type of its own.
func (b *Binder) bindTypedSelector(e syntax.Expr, r receiver) (Expr, error) {
	t, err := b.typeOf(e)
	if err != nil {
		return nil, err
	}
	if function.FitOf(t, r.t) == function.Unfit {
		return nil, b.cannotAssign(e, r)
	}
	var bound Expr
	switch e := e.(type) {
	case *syntax.ColumnRef:
		bound, err = b.read(b.Table.Column(e.Text))
	case *syntax.TypeHint:
		bound, err = b.bindSelectorHint(e, t)
	case *syntax.Cast:
		bound, err = b.bindSelectorCast(e, t)
	case *syntax.Field:
		bound, err = b.bindField(e)
	case *syntax.Element:
		bound, err = b.bindElement(e, t)
	case *syntax.Slice:
		bound, err = b.bindSlice(e, t)
	default:
		bound, err = b.bindSelectorCall(e, t)
	}
	if err != nil {
		return nil, err
	}
	return b.retype(bound, r.t)
}

func (b *Binder) read(c *schema.Column) (Expr, error) {
	if !slices.Contains(b.selection.Reads, c) {
		b.selection.Reads = append(b.selection.Reads, c)
	}
	return b.shown(c)
}

func (b *Binder) bindSelectorHint(e *syntax.TypeHint, t *cql.Type) (Expr, error) {
	if _, err := b.typeOf(e.Value); err != nil {
		return nil, err
	}
	// A user type's literal words its own error, which names the field.
	if t.Kind != cql.KindUDT && !b.Accepts(e.Value, t) {
		return nil, b.cannotAssign(e, receiver{b.Text(e), t})
	}
	bound, err := b.bind(e.Value, receiver{selectorName, t})
	if err != nil {
		return nil, err
	}
	return b.fold(&retyped{typed{t}, bound}, bound)
}

func (b *Binder) bindSelectorCast(e *syntax.Cast, t *cql.Type) (Expr, error) {
	from, err := b.selectorType(e.Value)
	switch {
	case err != nil:
		return nil, err
	case from == t:
		return b.bindSelector(e.Value)
	case !function.Exists(function.Cast(t.Kind)):
		return nil, cql.Invalidf("%s cannot be cast to %s", b.Text(e.Value), t)
	}
	return b.bindSelectorCall(e, t)
}

func (b *Binder) bindSelectorCall(e syntax.Expr, t *cql.Type) (Expr, error) {
	if call, kind := asMetadata(e); call != nil {
		return b.bindMetadata(call, kind, t)
	}
	f, err := b.resolve(e, nil)
	if err != nil {
		return nil, err
	}
	if f.NewAggregate != nil {
		return b.bindAggregate(e, f)
	}
	return b.bindScalar(e, f)
}
