package expr

import (
	"fmt"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/function"
)

// maxInflations bounds the nesting of calls such as to_json, which can double a value each time.
const maxInflations = 8

// call applies a scalar function, an operator or a cast.
type call struct {
	f    *function.Function
	args []Expr
}

func (c *call) Type() *cql.Type { return c.f.Result }

func (c *call) Eval(env *Env) ([]byte, error) {
	args, err := evalAll(env, c.args, make([][]byte, 0, len(c.args)))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(args, cql.IsUnset) {
		return nil, cql.Invalidf("Invalid unset value for argument in call to function %s", c.f.Name)
	}
	return c.f.Call(env.Now, args)
}

func isCall(e syntax.Expr) bool {
	switch e.(type) {
	case *syntax.Call, *syntax.Arithmetic, *syntax.Negation, *syntax.Cast:
		return true
	}
	return false
}

// callee returns the name and arguments of the function behind e, for which isCall holds.
func callee(e syntax.Expr) (keyspace, name string, args []syntax.Expr) {
	switch e := e.(type) {
	case *syntax.Arithmetic:
		return function.Keyspace, function.Operator(e.Op), []syntax.Expr{e.Left, e.Right}
	case *syntax.Negation:
		return function.Keyspace, function.Negate, []syntax.Expr{e.Value}
	case *syntax.Cast:
		return function.Keyspace, function.Cast(e.Type.Kind), []syntax.Expr{e.Value}
	}
	c := e.(*syntax.Call)
	if countsRows(c) {
		return function.Keyspace, function.CountRows, nil
	}
	return c.Function.Keyspace, c.Function.Name, c.Args
}

// countsRows reports whether e is count(*), or count of a constant, which means the same.
func countsRows(e *syntax.Call) bool {
	if e.Function.Name != "count" || len(e.Args) != 1 {
		return e.Star
	}
	literal, ok := e.Args[0].(*syntax.Literal)
	return ok && literal.Kind != cql.NullLiteral
}

// argument lets the function package ask about an expression.
type argument struct {
	b *Binder
	e syntax.Expr
}

func (a *argument) Fit(t *cql.Type) function.Fit { return a.b.fit(a.e, t) }

func (a *argument) String() string { return a.b.Text(a.e) }

func (a *argument) Type() *cql.Type {
	// An argument in error suggests no type.
	if t, _ := a.b.infer(a.e, false); t != nil {
		return t
	}
	t, _ := a.b.infer(a.e, true)
	return t
}

func (a *argument) Dimension() int {
	if list, ok := a.e.(*syntax.ListLiteral); ok {
		return len(list.Elements)
	}
	if t := a.Type(); t != nil {
		return t.Dimension
	}
	return 0
}

func (a *argument) IsMarker() bool {
	_, ok := a.e.(*syntax.Marker)
	return ok
}

type resolutionKey struct {
	e        syntax.Expr
	receiver *cql.Type
}

type resolution struct {
	f   *function.Function
	err error
}

// resolve returns the function that e calls. A selector has no receiver.
func (b *Binder) resolve(e syntax.Expr, receiver *cql.Type) (*function.Function, error) {
	key := resolutionKey{e, receiver}
	known, ok := b.resolutions[key]
	if !ok {
		known.f, known.err = b.chooseFunction(e, receiver)
		if b.resolutions == nil {
			b.resolutions = map[resolutionKey]resolution{}
		}
		b.resolutions[key] = known
	}
	return known.f, known.err
}

func (b *Binder) chooseFunction(e syntax.Expr, receiver *cql.Type) (*function.Function, error) {
	if err := b.Spend(resolutionBytes); err != nil {
		return nil, err
	}
	keyspace, name, args := callee(e)
	c := &function.Call{Keyspace: keyspace, Name: name, Receiver: receiver, Table: b.Table}
	for _, arg := range args {
		if b.selecting() {
			if _, err := b.typeOf(arg); err != nil {
				return nil, err
			}
		}
		c.Args = append(c.Args, &argument{b, arg})
	}
	return c.Resolve()
}

func (b *Binder) bindTermCall(e syntax.Expr, r receiver) (Expr, error) {
	f, err := b.resolve(e, r.t)
	switch {
	case err != nil:
		return nil, err
	case f.NewAggregate != nil:
		return nil, cql.Invalidf("Aggregation function are not supported in the where clause")
	case function.FitOf(f.Result, r.t) == function.Unfit:
		return nil, cql.Invalidf("Type error: cannot assign result of function %s (type %s) to %s (type %s)", f, f.Result, r.name, r.t)
	}
	bound, err := b.bindScalar(e, f)
	if err != nil {
		return nil, err
	}
	return b.retype(bound, r.t)
}

func (b *Binder) bindScalar(e syntax.Expr, f *function.Function) (Expr, error) {
	if f.Inflates {
		b.inflations++
		defer func() { b.inflations-- }()
		if b.inflations > maxInflations {
			return nil, cql.Invalidf("Calls to %s are nested more than %d deep", f, maxInflations)
		}
	}
	args, err := b.bindArguments(e, f)
	if err != nil {
		return nil, err
	}
	bound := &call{f, args}
	if f.IsPure() {
		// A call that fails is kept, since Cassandra reports it on execution.
		if folded, err := b.fold(bound, args...); err == nil {
			return folded, nil
		}
	}
	return bound, nil
}

func (b *Binder) bindArguments(e syntax.Expr, f *function.Function) ([]Expr, error) {
	_, _, args := callee(e)
	bound := make([]Expr, len(args))
	for i, arg := range args {
		var err error
		if bound[i], err = b.bind(arg, b.part(fmt.Sprintf("arg%d(%s)", i, f), f.Params[i])); err != nil {
			return nil, err
		}
	}
	return bound, nil
}
