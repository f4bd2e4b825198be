package expr

import (
	"errors"
	"strconv"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/function"
)

type inferenceKey struct {
	e     syntax.Expr
	guess bool
}

type inference struct {
	t   *cql.Type
	err error
}

// typeOf returns the type that e has whatever receives it. It is nil for the likes of 1, ? and [].
func (b *Binder) typeOf(e syntax.Expr) (*cql.Type, error) { return b.infer(e, false) }

// infer is typeOf, except that with guess a constant has its most natural type.
func (b *Binder) infer(e syntax.Expr, guess bool) (*cql.Type, error) {
	switch e := e.(type) {
	case *syntax.Marker:
		return nil, nil
	case *syntax.Literal:
		if guess {
			return naturalType(e), nil
		}
		return nil, nil
	case *syntax.ColumnRef:
		column, err := b.Column(e.Name)
		if err != nil {
			return nil, err
		}
		return column.Type, nil
	}
	key := inferenceKey{e, guess}
	known, ok := b.inferences[key]
	if !ok {
		known.t, known.err = b.inferCompound(e, guess)
		if b.inferences == nil {
			b.inferences = map[inferenceKey]inference{}
		}
		b.inferences[key] = known
	}
	return known.t, known.err
}

func (b *Binder) inferCompound(e syntax.Expr, guess bool) (*cql.Type, error) {
	switch e := e.(type) {
	case *syntax.TypeHint:
		if err := b.Spend(0); err != nil {
			return nil, err
		}
		t, err := b.Catalog.ResolveType(e.Type, b.Table.Keyspace)
		if err != nil {
			return nil, err
		}
		return t.Freeze(), b.SpendOnColumn("", t)
	case *syntax.Cast:
		return b.Catalog.ResolveType(e.Type, b.Table.Keyspace)
	case *syntax.ListLiteral:
		return b.inferCollection(cql.KindList, guess, e.Elements)
	case *syntax.SetLiteral:
		return b.inferCollection(cql.KindSet, guess, e.Elements)
	case *syntax.MapLiteral:
		if b.selecting() {
			// A key could be a column or a field, so Cassandra does not try.
			return nil, nil
		}
		return b.inferCollection(cql.KindMap, guess, e.Keys, e.Values)
	case *syntax.TupleLiteral:
		return b.inferTuple(e, guess)
	case *syntax.Field:
		of, index, err := b.fieldOf(e)
		if err != nil {
			return nil, err
		}
		return of.Params[index], nil
	case *syntax.Element:
		of, err := b.keyedType(e.Of, "Element")
		if err != nil {
			return nil, err
		}
		return of.Params[len(of.Params)-1], nil
	case *syntax.Slice:
		return b.keyedType(e.Of, "Slice")
	}
	if call, kind := asMetadata(e); call != nil {
		return b.metadataType(call, kind)
	}
	f, err := b.resolve(e, nil)
	if err != nil {
		return nil, err
	}
	return f.Result, nil
}

// inferCollection takes the expressions that give each parameter of the type.
func (b *Binder) inferCollection(kind cql.Kind, guess bool, params ...[]syntax.Expr) (*cql.Type, error) {
	collection := &cql.Type{Kind: kind, Frozen: true}
	for _, elements := range params {
		var common *cql.Type
		for _, element := range elements {
			t, err := b.infer(element, guess)
			switch {
			case err != nil:
				return nil, err
			case t == nil:
			case common == nil || guess && t.ReadsValuesOf(common):
				common = t
			case guess && function.FitOf(t, common) == function.Unfit:
				return nil, nil
			}
		}
		if common == nil {
			return nil, nil
		}
		collection.Params = append(collection.Params, common.Freeze())
	}
	return collection, nil
}

func (b *Binder) inferTuple(e *syntax.TupleLiteral, guess bool) (*cql.Type, error) {
	if inner := parenthesized(e, nil); inner != nil {
		return b.infer(inner, guess)
	}
	fields := make([]*cql.Type, len(e.Elements))
	for i, element := range e.Elements {
		t, err := b.infer(element, guess)
		if t == nil {
			return nil, err
		}
		fields[i] = t.Freeze()
	}
	return cql.TupleOf(fields...), nil
}

// naturalType returns the narrowest usual type that holds a constant exactly. It is nil for null.
func naturalType(e *syntax.Literal) *cql.Type {
	switch e.Kind {
	case cql.StringLiteral:
		if strings.ContainsFunc(e.Text, func(r rune) bool { return r > 0x7F }) {
			return cql.Text
		}
		return cql.ASCII
	case cql.IntegerLiteral:
		switch n, err := strconv.ParseInt(e.Text, 10, 64); {
		case err != nil:
			return cql.Varint
		case n != int64(int32(n)):
			return cql.Bigint
		}
		return cql.Int
	case cql.FloatLiteral:
		x, err := strconv.ParseFloat(e.Text, 64)
		if errors.Is(err, strconv.ErrRange) || significantDigits(e.Text) != significantDigits(strconv.FormatFloat(x, 'e', -1, 64)) {
			return cql.Decimal
		}
		return cql.Double
	case cql.BooleanLiteral:
		return cql.Boolean
	case cql.UUIDLiteral:
		return cql.UUID
	case cql.HexLiteral:
		return cql.Blob
	case cql.DurationLiteral:
		return cql.Duration
	}
	return nil
}

// significantDigits strips a number of its sign, point, exponent and outer zeros. NaN and Infinity have none.
func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, mantissa), "0")
}

// fit returns how well e suits t. What is wrong in itself fits weakly, so that binding it reports the cause.
func (b *Binder) fit(e syntax.Expr, t *cql.Type) function.Fit {
	if inner := parenthesized(e, t); inner != nil {
		return b.fit(inner, t)
	}
	switch e := e.(type) {
	case *syntax.Marker:
		return function.Weak
	case *syntax.Literal:
		return literalFit(e, t)
	case *syntax.ListLiteral, *syntax.SetLiteral, *syntax.MapLiteral, *syntax.TupleLiteral:
		return b.compositeFit(e, t)
	}
	if isCall(e) && !b.selecting() {
		if f, err := b.resolve(e, t); err == nil && !f.Adapts {
			return function.FitOf(f.Result, t)
		}
		return function.Weak
	}
	own, err := b.typeOf(e)
	if err != nil {
		return function.Weak
	}
	return function.FitOf(own, t)
}

func literalFit(e *syntax.Literal, t *cql.Type) function.Fit {
	switch {
	case e.Kind == cql.NullLiteral:
		return function.Weak
	case !t.IsNative() || !t.AcceptsLiteral(e.Kind):
		return function.Unfit
	case t == naturalType(e):
		return function.Exact
	}
	return function.Weak
}

func (b *Binder) compositeFit(e syntax.Expr, t *cql.Type) function.Fit {
	switch e := e.(type) {
	case *syntax.ListLiteral:
		if t.Kind == cql.KindList || t.Kind == cql.KindVector && t.Dimension == len(e.Elements) {
			return b.worstFit(e.Elements, t.Params[:1])
		}
	case *syntax.SetLiteral:
		if t.Kind == cql.KindSet || t.Kind == cql.KindMap && len(e.Elements) == 0 {
			return b.worstFit(e.Elements, t.Params[:1])
		}
	case *syntax.TupleLiteral:
		if takesTuple(t) && len(e.Elements) <= len(t.Params) {
			return b.worstFit(e.Elements, t.Params)
		}
	case *syntax.MapLiteral:
		if t.Kind == cql.KindMap && (b.selecting() || !namesFields(e)) {
			return min(b.worstFit(e.Keys, t.Params[:1]), b.worstFit(e.Values, t.Params[1:]))
		}
		if t.Kind == cql.KindUDT && namesFields(e) {
			if _, err := b.fieldIndexes(e, receiver{t: t}); err == nil {
				return function.Weak
			}
		}
	}
	return function.Unfit
}

// worstFit tries each element against the type in its place, going round types as needed.
func (b *Binder) worstFit(elements []syntax.Expr, types []*cql.Type) function.Fit {
	if len(elements) == 0 {
		return function.Weak
	}
	fit := function.Exact
	for i, element := range elements {
		fit = min(fit, b.fit(element, types[i%len(types)]))
	}
	return fit
}
