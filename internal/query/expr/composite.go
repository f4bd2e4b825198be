package expr

import (
	"slices"
	"strconv"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

// composite is a literal of a collection, tuple, user type or vector. A map's parts are key, value, key, value...
type composite struct {
	typed
	parts []Expr
	// selected is set in a selection, whose lists may hold nulls.
	selected bool
}

func (c *composite) Eval(env *Env) ([]byte, error) {
	parts, err := evalAll(env, c.parts, make([][]byte, 0, len(c.parts)))
	if err != nil {
		return nil, err
	}
	for i, part := range parts {
		if part == nil || cql.IsUnset(part) {
			if err := c.checkMissing(i, part != nil); err != nil {
				return nil, err
			}
			parts[i] = nil
		}
	}
	if c.t.Kind == cql.KindSet || c.t.Kind == cql.KindMap {
		return c.t.Canonical(c.t.Join(parts))
	}
	return c.t.Join(parts), nil
}

// checkMissing returns an error unless a part may be null, or unset, which then means null.
func (c *composite) checkMissing(i int, unset bool) error {
	missing := "null"
	if unset {
		missing = "unset"
	}
	switch kind := c.t.Kind; {
	case kind == cql.KindVector:
		return cql.Invalidf("%s is not supported inside vectors", missing)
	case c.t.IsCollection() && (!c.selected || kind != cql.KindList):
		return cql.Invalidf("%s is not supported inside collections", missing)
	case unset && kind == cql.KindTuple:
		return cql.Invalidf("Invalid unset value for tuple field number %d", i)
	case unset && kind == cql.KindUDT && c.t.Frozen:
		return cql.Invalidf("Invalid unset value for field '%s' of user defined type %s", c.t.Fields[i], c.t.Name)
	}
	return nil
}

func (b *Binder) compose(t *cql.Type, parts []Expr) (Expr, error) {
	return b.fold(&composite{typed{t}, parts, b.selecting()}, parts...)
}

func invalidLiteral(form string, r receiver) error {
	return cql.Invalidf("Invalid %s literal for %s of type %s", form, r.name, r.t)
}

func (b *Binder) bindList(e *syntax.ListLiteral, r receiver) (Expr, error) {
	switch {
	case r.t.Kind != cql.KindList && r.t.Kind != cql.KindVector:
		return nil, cql.Invalidf("%v: Unexpected receiver type '%s'; only list and vector are expected", invalidLiteral("list", r), r.t)
	case r.t.Kind == cql.KindVector && r.t.Dimension != len(e.Elements):
		return nil, cql.Invalidf("%v; expected %d elements, but given %d", invalidLiteral("vector", r), r.t.Dimension, len(e.Elements))
	}
	return b.bindElements(e.Elements, r)
}

func (b *Binder) bindSet(e *syntax.SetLiteral, r receiver) (Expr, error) {
	if r.t.Kind != cql.KindSet && (r.t.Kind != cql.KindMap || len(e.Elements) > 0) {
		return nil, invalidLiteral("set", r)
	}
	return b.bindElements(e.Elements, r)
}

func (b *Binder) bindMap(e *syntax.MapLiteral, r receiver) (Expr, error) {
	if namesFields(e) && (r.t.Kind != cql.KindMap || !b.selecting()) {
		return b.bindFields(e, r)
	}
	if r.t.Kind != cql.KindMap {
		return nil, invalidLiteral("map", r)
	}
	elements := make([]syntax.Expr, 0, 2*len(e.Keys))
	for i, key := range e.Keys {
		elements = append(elements, key, e.Values[i])
	}
	return b.bindElements(elements, r)
}

// bindElements binds the parts of a collection or vector.
func (b *Binder) bindElements(elements []syntax.Expr, r receiver) (Expr, error) {
	roles := []string{"key", "value"}[2-len(r.t.Params):]
	receivers := make([]receiver, len(roles))
	for i, role := range roles {
		receivers[i] = b.part(role+"("+r.name+")", r.t.Params[i])
	}
	parts := make([]Expr, len(elements))
	for i, element := range elements {
		role, to := roles[i%len(roles)], receivers[i%len(roles)]
		if !b.Accepts(element, to.t) {
			return nil, cql.Invalidf("Invalid %s literal for %s: %s %s is not of type %s", r.t.Kind, r.name, role, b.Text(element), to.t)
		}
		var err error
		if parts[i], err = b.bind(element, to); err != nil {
			return nil, err
		}
		if r.t.IsCollection() && !b.selecting() && hasMarker(parts[i]) {
			return nil, cql.Invalidf("Invalid %s literal for %s: bind variables are not supported inside collection literals", r.t.Kind, r.name)
		}
	}
	return b.compose(r.t, parts)
}

// hasMarker reports whether a term depends on a marker, leaving aside collections, which have been checked.
func hasMarker(e Expr) bool {
	switch e := e.(type) {
	case *marker:
		return true
	case *retyped:
		return hasMarker(e.of)
	case *call:
		return slices.ContainsFunc(e.args, hasMarker)
	case *composite:
		return !e.t.IsCollection() && slices.ContainsFunc(e.parts, hasMarker)
	}
	return false
}

// takesTuple reports whether t can be written as a tuple. A frozen user type is stored as one.
func takesTuple(t *cql.Type) bool {
	return t.Kind == cql.KindTuple || t.Kind == cql.KindUDT && t.Frozen
}

func (b *Binder) bindTuple(e *syntax.TupleLiteral, r receiver) (Expr, error) {
	if !takesTuple(r.t) {
		return nil, invalidLiteral("tuple type", r)
	}
	if len(e.Elements) > len(r.t.Params) {
		return nil, cql.Invalidf("Invalid tuple literal for %s: too many elements. Type %s expects %d but got %d", r.name, r.t, len(r.t.Params), len(e.Elements))
	}
	parts := make([]Expr, len(e.Elements))
	for i, element := range e.Elements {
		if !b.Accepts(element, r.t.Params[i]) {
			return nil, cql.Invalidf("Invalid tuple literal for %s: component %d is not of type %s", r.name, i, r.t.Params[i])
		}
		var err error
		if parts[i], err = b.bind(element, b.part(r.name+"["+strconv.Itoa(i)+"]", r.t.Params[i])); err != nil {
			return nil, err
		}
	}
	return b.compose(r.t, parts)
}

// namesFields reports whether e has the form of a user type's literal.
func namesFields(e *syntax.MapLiteral) bool {
	return !slices.ContainsFunc(e.Keys, func(key syntax.Expr) bool {
		_, isName := key.(*syntax.ColumnRef)
		return !isName
	})
}

// fieldIndexes returns which field each entry of a user type's literal sets, having checked that its value suits.
func (b *Binder) fieldIndexes(e *syntax.MapLiteral, r receiver) ([]int, error) {
	indexes := make([]int, len(e.Keys))
	for i, key := range e.Keys {
		name := key.(*syntax.ColumnRef).Text
		if indexes[i] = slices.Index(r.t.Fields, name); indexes[i] < 0 {
			return nil, cql.Invalidf("Unknown field '%s' in value of user defined type %s", name, r.t.Name)
		}
		if t := r.t.Params[indexes[i]]; !b.Accepts(e.Values[i], t) {
			return nil, cql.Invalidf("Invalid user type literal for %s: field %s is not of type %s", r.name, name, t)
		}
	}
	return indexes, nil
}

func (b *Binder) bindFields(e *syntax.MapLiteral, r receiver) (Expr, error) {
	if r.t.Kind != cql.KindUDT {
		return nil, invalidLiteral("user type", r)
	}
	indexes, err := b.fieldIndexes(e, r)
	if err != nil {
		return nil, err
	}
	parts := slices.Repeat([]Expr{&constant{}}, len(r.t.Params))
	for i, field := range indexes {
		// A user type freezes what it holds, even if it is not frozen itself.
		to := b.part(r.name+"."+r.t.Fields[field], r.t.Params[field].Freeze())
		if parts[field], err = b.bind(e.Values[i], to); err != nil {
			return nil, err
		}
	}
	return b.compose(r.t, parts)
}
