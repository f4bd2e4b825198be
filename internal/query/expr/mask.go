package expr

import (
	"slices"
	"strings"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/function"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Masking is a column's mask, ready to run.
type Masking struct {
	f    *function.Function
	args [][]byte
}

// NewMasking resolves the mask of a column of type t.
func NewMasking(mask *schema.Mask, t *cql.Type) (_ *Masking, err error) {
	m := &Masking{args: make([][]byte, len(mask.Args))}
	c := &function.Call{Name: mask.Function, Args: []function.Argument{valueOf{t}}}
	for i, arg := range mask.Args {
		argType := mask.ArgType(i, t)
		c.Args = append(c.Args, valueOf{argType})
		// A user type may have gained fields since.
		if m.args[i], err = argType.Canonical(arg); err != nil {
			return nil, err
		}
	}
	m.f, err = c.Resolve()
	return m, err
}

// Apply returns what is shown in place of a value.
func (m *Masking) Apply(value []byte) ([]byte, error) {
	return m.f.Call(time.Time{}, append([][]byte{value}, m.args...))
}

// valueOf is an argument of which only the type is known.
type valueOf struct{ t *cql.Type }

func (v valueOf) String() string               { return "[column]" }
func (v valueOf) Fit(t *cql.Type) function.Fit { return function.FitOf(v.t, t) }
func (v valueOf) Type() *cql.Type              { return v.t }
func (v valueOf) Dimension() int               { return v.t.Dimension }
func (valueOf) IsMarker() bool                 { return false }

// masked reads a column through its mask where Env.Masks is set.
type masked struct {
	column
	masking *Masking
}

func (m *masked) Eval(env *Env) ([]byte, error) {
	value := env.Row.Value(m.Column)
	if !env.Masks {
		return value, nil
	}
	return m.masking.Apply(value)
}

func (b *Binder) maskOf(c *schema.Column) *schema.Mask { return b.guardian.MaskOf(c.Name) }

// shown returns a column as a selector sees it.
func (b *Binder) shown(c *schema.Column) (Expr, error) {
	if b.inClear || b.maskOf(c) == nil {
		return column{c}, nil
	}
	masking, err := NewMasking(b.maskOf(c), c.Type)
	return &masked{column{c}, masking}, err
}

// bindClear binds a selector whose value is never shown, and so is not masked.
func (b *Binder) bindClear(e syntax.Expr) (Expr, error) {
	was := b.inClear
	b.inClear = true
	defer func() { b.inClear = was }()
	return b.bindSelector(e)
}

// BindMask makes the mask that MASKED WITH asks for on a column of a table in a keyspace.
func BindMask(catalog *schema.Catalog, keyspace string, column *schema.Column, e *syntax.Call) (*schema.Mask, error) {
	b := &Binder{Catalog: catalog, Table: &schema.Table{Keyspace: keyspace}}
	name := e.Function.Name
	switch {
	case e.Function.Keyspace != "" && e.Function.Keyspace != function.Keyspace || !function.Exists(name):
		return nil, cql.Invalidf("Unable to find masking function for %s, no declared function matches the signature %s", column.Name, b.Text(e))
	case !strings.HasPrefix(name, "mask_"):
		return nil, cql.Invalidf("Not-masking function %s cannot be used for masking table columns", b.Text(e))
	}
	c := &function.Call{Name: name, Args: []function.Argument{valueOf{column.Type}}}
	for _, arg := range e.Args {
		c.Args = append(c.Args, &argument{b, arg})
	}
	f, err := c.Resolve()
	if err != nil {
		return nil, cql.Invalidf("%v", err)
	}
	if !f.Result.Equal(column.Type) {
		return nil, cql.Invalidf("Masking function %s return type is %s. This is different to the type of the masked column %s of type %s. "+
			"Masking functions can only be attached to table columns if they return the same data type as the masked column.",
			b.Text(e), f.Result, column.Name, column.Type)
	}
	mask := &schema.Mask{Function: name}
	for i, arg := range e.Args {
		bound, err := b.Term(arg, column.Name, f.Params[i+1])
		if err != nil {
			return nil, err
		}
		value, isConstant := Constant(bound)
		if !isConstant {
			return nil, cql.Invalidf("The arguments of a mask must be constants, which %s is not", b.Text(arg))
		}
		mask.Args = append(mask.Args, slices.Clone(value))
	}
	// An argument that the function refuses would otherwise fail every read.
	masking, err := NewMasking(mask, column.Type)
	if err == nil {
		_, err = masking.Apply(nil)
	}
	return mask, err
}
