package expr

import (
	"bytes"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/function"
	"github.com/sibyldb/sibyl/internal/schema"
)

// aggregate is a call of an aggregate function. It has a value only while a Group is being finished.
type aggregate struct {
	f *function.Function
	// input is never null for count(*).
	input Expr
	index int
}

func (a *aggregate) Type() *cql.Type { return a.f.Result }

func (a *aggregate) Eval(env *Env) ([]byte, error) { return env.aggregates[a.index], nil }

func (b *Binder) bindAggregate(e syntax.Expr, f *function.Function) (Expr, error) {
	if b.inAggregate {
		return nil, cql.Invalidf("aggregate functions cannot be used as arguments of aggregate functions")
	}
	b.inAggregate = true
	args, err := b.bindArguments(e, f)
	b.inAggregate = false
	if err != nil {
		return nil, err
	}
	a := &aggregate{f, &constant{typed{cql.Blob}, []byte{}}, len(b.selection.aggregates)}
	if len(args) > 0 {
		a.input = args[0]
	}
	b.selection.aggregates = append(b.selection.aggregates, a)
	return a, nil
}

// GroupKey binds one item of GROUP BY, and returns the column that it depends on.
// Rows in the order of that column have equal keys next to each other.
func (b *Binder) GroupKey(e syntax.Expr) (Expr, *schema.Column, error) {
	b.selection, b.guardian = &Selection{}, b.Catalog.Guardian(b.Table)
	defer func() { b.selection = nil }()
	key, err := b.bindClear(e)
	if err != nil {
		return nil, nil, err
	}
	switch s := b.selection; {
	case len(s.aggregates) > 0:
		return nil, nil, cql.Invalidf("Aggregate functions are not supported within the GROUP BY clause, got: %s", s.aggregates[0].f)
	case len(s.Reads) == 0:
		return nil, nil, cql.Invalidf("GROUP BY functions must have one clustering column name as parameter")
	case len(s.Reads) > 1:
		return nil, nil, cql.Invalidf("GROUP BY functions accept only one clustering column as parameter, got: %s", b.Text(e))
	case !isMonotonic(key):
		return nil, nil, cql.Invalidf("Only monotonic functions are supported in the GROUP BY clause. Got: %s", b.Text(e))
	}
	return key, b.selection.Reads[0], nil
}

// isMonotonic reports whether e is a column, or rises with one and is otherwise the same for every row.
func isMonotonic(e Expr) bool {
	switch e := e.(type) {
	case column:
		return true
	case *retyped:
		return isMonotonic(e.of)
	case *call:
		return e.f.Monotonic && isMonotonic(e.args[0]) && !slices.ContainsFunc(e.args[1:], variesByRow)
	}
	return false
}

func variesByRow(e Expr) bool {
	switch e := e.(type) {
	case *constant, *marker:
		return false
	case *retyped:
		return variesByRow(e.of)
	case *call:
		return slices.ContainsFunc(e.args, variesByRow)
	}
	return true
}

// Group makes one result row out of many rows. It is not safe for concurrent use.
type Group struct {
	selection *Selection
	folds     []function.Aggregate
	// first gives whatever is not aggregated.
	first   Row
	started bool
}

// NewGroup returns an empty group.
func (s *Selection) NewGroup() *Group {
	g := &Group{selection: s, folds: make([]function.Aggregate, len(s.aggregates))}
	g.reset()
	return g
}

func (g *Group) reset() {
	g.first, g.started = Row{PartitionKey: make([][]byte, g.selection.keySize)}, false
	for i, a := range g.selection.aggregates {
		g.folds[i] = a.f.NewAggregate()
	}
}

// Add takes env.Row into the group, and keeps no reference to it.
func (g *Group) Add(env *Env) error {
	if !g.started {
		g.first, g.started = Row{cloneValues(env.Row.PartitionKey), cloneRow(env.Row.Static), cloneRow(env.Row.Regular)}, true
	}
	size := 0
	for i, a := range g.selection.aggregates {
		value, err := a.input.Eval(env)
		if err != nil {
			return err
		}
		if value == nil || cql.IsUnset(value) {
			continue
		}
		// Each may keep a copy.
		if size += len(value); size > cql.MaxResultSize {
			return cql.ErrResultTooLarge
		}
		if err := g.folds[i].Add(value); err != nil {
			return a.f.Failure(err)
		}
	}
	return nil
}

// Finish appends the group's result row, even if it has no rows, and empties the group.
func (g *Group) Finish(env *Env, out [][]byte) ([][]byte, error) {
	defer g.reset()
	final := *env
	final.Row, final.aggregates = g.first, make([][]byte, len(g.folds))
	for i, a := range g.selection.aggregates {
		var err error
		if final.aggregates[i], err = g.folds[i].Result(); err != nil {
			return nil, a.f.Failure(err)
		}
	}
	return g.selection.Eval(&final, out)
}

func cloneValues(values [][]byte) [][]byte {
	clones := make([][]byte, len(values))
	for i, value := range values {
		clones[i] = bytes.Clone(value)
	}
	return clones
}

// cloneRow copies as much of row as selectors read.
func cloneRow(row *mutation.Row) *mutation.Row {
	if row == nil {
		return nil
	}
	clone := &mutation.Row{Clustering: cloneValues(row.Clustering), Cells: slices.Clone(row.Cells)}
	for i := range clone.Cells {
		cell := &clone.Cells[i]
		cell.Path, cell.Element, cell.Value = bytes.Clone(cell.Path), bytes.Clone(cell.Element), bytes.Clone(cell.Value)
	}
	return clone
}
