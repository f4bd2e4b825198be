package expr

import (
	"slices"
	"sort"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/schema"
)

// column reads a column of the row.
type column struct{ *schema.Column }

func (c column) Type() *cql.Type { return c.Column.Type }

func (c column) Eval(env *Env) ([]byte, error) { return env.Row.Value(c.Column), nil }

// split evaluates a collection or user type to its parts. They are nil for null.
func split(env *Env, of Expr) ([][]byte, error) {
	value, err := of.Eval(env)
	if err != nil || len(value) == 0 {
		return nil, err
	}
	parts, err := of.Type().Split(value)
	if parts == nil {
		parts = [][]byte{}
	}
	return parts, err
}

// field is of.field.
type field struct {
	of    Expr
	index int
}

func (f *field) Type() *cql.Type { return f.of.Type().Params[f.index] }

func (f *field) Eval(env *Env) ([]byte, error) {
	if c, ok := f.of.(column); ok && c.Type().IsMultiCell() {
		return env.Row.Part(c.Column, FieldPath(f.index)), nil
	}
	value, err := f.of.Eval(env)
	return f.of.Type().Part(value, f.index), err
}

// fieldOf returns the user type that e selects from, and the place of the field in it.
func (b *Binder) fieldOf(e *syntax.Field) (*cql.Type, int, error) {
	t, err := b.selectorType(e.Of)
	if err != nil {
		return nil, 0, err
	}
	if t.Kind != cql.KindUDT {
		return nil, 0, cql.Invalidf("Invalid field selection: %s of type %s is not a user type", b.Text(e.Of), t)
	}
	index := slices.Index(t.Fields, e.Field.Text)
	if index < 0 {
		return nil, 0, cql.Invalidf("%s of type %s has no field %s", b.Text(e.Of), t, e.Field.Text)
	}
	return t, index, nil
}

func (b *Binder) bindField(e *syntax.Field) (Expr, error) {
	_, index, err := b.fieldOf(e)
	if err != nil {
		return nil, err
	}
	of, err := b.bindSelector(e.Of)
	return &field{of, index}, err
}

// keyRange is the entries of a set or map whose keys lie from one bound to another, both included.
type keyRange struct {
	of Expr
	// A bound that is nil or unset is open.
	from, to Expr
	// single marks of[key], where the key is both bounds and cannot be open.
	single bool
}

// find returns the collection's parts, and which entries are in the range: start is, and end is not.
func (r *keyRange) find(env *Env) (parts [][]byte, start, end int, err error) {
	if parts, err = split(env, r.of); err != nil {
		return nil, 0, 0, err
	}
	if start, err = r.search(env, parts, r.from, 0); err != nil {
		return nil, 0, 0, err
	}
	end, err = r.search(env, parts, r.to, 1)
	return parts, start, max(start, end), err
}

// search counts the keys below bound. With a side of 1 it counts an equal key too.
func (r *keyRange) search(env *Env, parts [][]byte, bound Expr, side int) (int, error) {
	t := r.of.Type()
	stride := len(t.Params)
	entries := len(parts) / stride
	if bound == nil {
		return side * entries, nil
	}
	switch key, err := bound.Eval(env); {
	case err != nil:
		return 0, err
	case key == nil && r.single:
		return 0, cql.Invalidf("Invalid null value for element selection")
	case key == nil:
		return 0, cql.Invalidf("Invalid null value for slice selection")
	case cql.IsUnset(key) && r.single:
		return 0, cql.Invalidf("Invalid unset value for element selection")
	case cql.IsUnset(key):
		return side * entries, nil
	default:
		return sort.Search(entries, func(i int) bool { return t.Params[0].Compare(parts[i*stride], key) >= side }), nil
	}
}

// element is of[key]: a map's value, or the key itself if a set holds it.
type element struct {
	typed
	keyRange
}

func (e *element) Eval(env *Env) ([]byte, error) {
	if c, ok := e.of.(column); ok && c.Type().IsMultiCell() {
		// Without a key, find gives the error.
		if key, _ := e.from.Eval(env); key != nil && !cql.IsUnset(key) {
			return env.Row.Part(c.Column, ElementPath(c.Type(), key)), nil
		}
	}
	parts, start, end, err := e.find(env)
	if err != nil || start == end {
		return nil, err
	}
	return parts[end*len(e.of.Type().Params)-1], nil
}

// slice is of[from..to].
type slice struct {
	typed
	keyRange
}

func (s *slice) Eval(env *Env) ([]byte, error) {
	parts, start, end, err := s.find(env)
	if err != nil || parts == nil || start == end && s.t.IsMultiCell() {
		return nil, err
	}
	stride := len(s.t.Params)
	return s.t.Join(parts[start*stride : end*stride]), nil
}

// keyedType returns the type of the set or map that an Element or Slice selects from.
func (b *Binder) keyedType(of syntax.Expr, form string) (*cql.Type, error) {
	switch t, err := b.selectorType(of); {
	case err != nil:
		return nil, err
	case !t.IsCollection():
		return nil, cql.Invalidf("Invalid %s selection: %s is of type %s is not a collection", strings.ToLower(form), b.Text(of), t)
	case t.Kind == cql.KindList:
		return nil, cql.Invalidf("%s selection is only allowed on sets and maps, but %s is a list", form, b.Text(of))
	default:
		return t, nil
	}
}

func (b *Binder) bindElement(e *syntax.Element, t *cql.Type) (Expr, error) {
	r, err := b.bindRange(e.Of, e.Key, nil)
	r.to, r.single = r.from, true
	return &element{typed{t}, r}, err
}

func (b *Binder) bindSlice(e *syntax.Slice, t *cql.Type) (Expr, error) {
	r, err := b.bindRange(e.Of, e.From, e.To)
	return &slice{typed{t}, r}, err
}

func (b *Binder) bindRange(of, from, to syntax.Expr) (r keyRange, err error) {
	if r.of, err = b.bindSelector(of); err != nil {
		return r, err
	}
	role, t := "value(", r.of.Type()
	if t.Kind == cql.KindMap {
		role = "key("
	}
	key := receiver{role + b.Text(of) + ")", t.Params[0]}

	// The bounds are terms, although they stand in a selector.
	selection := b.selection
	b.selection = nil
	defer func() { b.selection = selection }()
	if from != nil {
		r.from, err = b.bind(from, key)
	}
	if to != nil && err == nil {
		r.to, err = b.bind(to, key)
	}
	return r, err
}
