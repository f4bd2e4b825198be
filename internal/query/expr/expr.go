// Package expr gives types to CQL's terms and selectors, and evaluates them.
//
// A term is typed from the outside in: its receiver, such as the column that it
// is assigned to, says what 1 or ? means and helps to choose among overloads. A
// selector has no receiver, so it is typed from the inside out. Binding happens
// once for a statement; what it returns is immutable and safe for concurrent use.
package expr

import (
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
)

// Env is what an expression is evaluated against.
type Env struct {
	// Values are bound to the markers, one for each. They are canonical, nil or cql.Unset.
	Values [][]byte
	// Object holds the values of an INSERT JSON, one for each column of its table.
	Object [][]byte
	// Now is for now() and the like, and Seconds for ttl().
	Now     time.Time
	Seconds mutation.Seconds
	// Row is for selectors only.
	Row Row
	// Masks makes selectors read columns through their masks.
	Masks bool

	// aggregates holds the results for a group while it is being finished.
	aggregates [][]byte
}

// Expr is a bound term or selector.
type Expr interface {
	Type() *cql.Type
	// Eval returns a canonical value or nil. Only a bare marker gives cql.Unset.
	// The value may share memory with env.
	Eval(env *Env) ([]byte, error)
}

type typed struct{ t *cql.Type }

func (t typed) Type() *cql.Type { return t.t }

type constant struct {
	typed
	value []byte
}

func (c *constant) Eval(*Env) ([]byte, error) { return c.value, nil }

// Constant returns the value of e if it is known before execution.
func Constant(e Expr) ([]byte, bool) {
	if c, ok := e.(*constant); ok {
		return c.value, true
	}
	return nil, false
}

// now is the timestamp literal 'now'.
type now struct{ typed }

func (now) Eval(env *Env) ([]byte, error) { return cql.EncodeInt64(env.Now.UnixMilli()), nil }

type marker struct {
	typed
	index int
}

func (m *marker) Eval(env *Env) ([]byte, error) { return env.Values[m.index], nil }

// MarkerIndex returns which marker e is, if it is nothing more than one.
func MarkerIndex(e Expr) (int, bool) {
	if m, ok := e.(*marker); ok {
		return m.index, true
	}
	return 0, false
}

// retyped reads a value as another type that accepts its bytes. Unset becomes null.
type retyped struct {
	typed
	of Expr
}

func (r *retyped) Eval(env *Env) ([]byte, error) {
	value, err := r.of.Eval(env)
	if err != nil || cql.IsUnset(value) {
		return nil, err
	}
	if r.t.Equal(r.of.Type()) {
		return value, nil
	}
	// The elements of a set may sort differently as the new type.
	return r.t.Canonical(value)
}

// evalAll appends the values of exprs. One value may be named any number of times, so it stops when they are too large to send.
func evalAll(env *Env, exprs []Expr, out [][]byte) ([][]byte, error) {
	size := 0
	for _, e := range exprs {
		value, err := e.Eval(env)
		if err != nil {
			return nil, err
		}
		if size += len(value); size > cql.MaxResultSize {
			return nil, cql.ErrResultTooLarge
		}
		out = append(out, value)
	}
	return out, nil
}
