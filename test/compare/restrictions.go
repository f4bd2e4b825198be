package main

import (
	"fmt"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
)

func (g *generator) equal(c column) string { return c.name + " = " + g.value(c) }

func (g *generator) in(c column) string {
	return c.name + " IN (" + g.several(g.fewestInValues(), 3, func() string { return g.value(c) }) + ")"
}

func (g *generator) fewestInValues() int {
	if g.chance(10) {
		return 0
	}
	return 1
}

// points restricts each column with =, or with IN at the given chance.
func (g *generator) points(columns []column, inPercent int) []string {
	return each(columns, func(c column) string {
		if g.chance(inPercent) {
			return g.in(c)
		}
		return g.equal(c)
	})
}

// bounds returns a lower bound, an upper bound or both. Each call of sides gives what to compare.
func (g *generator) bounds(sides func() (left, right string)) []string {
	operators := sample(g, []string{g.oneOf(">", ">="), g.oneOf("<", "<=")}, g.between(1, 2))
	return each(operators, func(operator string) string {
		left, right := sides()
		return left + " " + operator + " " + right
	})
}

func (g *generator) slice(c column) []string {
	return g.bounds(func() (string, string) { return c.name, g.value(c) })
}

func (g *generator) tokenRange() []string {
	token := "token(" + commas(g.partition, columnName) + ")"
	sides := func() (string, string) {
		if g.chance(30) {
			return token, g.oneOf("0", "-9223372036854775808", "9223372036854775807", "4000000000000000000")
		}
		return token, "token(" + commas(g.partition, g.value) + ")"
	}
	if g.chance(15) {
		left, right := sides()
		return []string{left + " = " + right}
	}
	return g.bounds(sides)
}

// rowRange restricts a prefix of the clustering columns to points, and then perhaps the next ones in another way.
func (g *generator) rowRange() []string {
	fixed := g.between(0, len(g.clustering))
	if g.chance(40) {
		fixed /= 2
	}
	relations, rest := g.points(g.clustering[:fixed], 25), g.clustering[fixed:]
	switch {
	case len(rest) == 0 || g.chance(25):
		return relations
	case g.chance(55):
		return append(relations, g.slice(rest[0])...)
	}
	return append(relations, g.multiColumn(rest)...)
}

// multiColumn restricts a prefix of columns as a tuple.
func (g *generator) multiColumn(columns []column) []string {
	prefix := func() []column { return columns[:g.between(1, len(columns))] }
	names := func(columns []column) string { return "(" + commas(columns, columnName) + ")" }
	values := func(columns []column) string { return "(" + commas(columns, g.value) + ")" }
	switch tuple := prefix(); {
	case g.chance(15):
		return []string{names(tuple) + " = " + values(tuple)}
	case g.chance(25):
		return []string{names(tuple) + " IN (" + g.several(g.fewestInValues(), 3, func() string { return values(tuple) }) + ")"}
	}
	return g.bounds(func() (string, string) {
		tuple := prefix()
		return names(tuple), values(tuple)
	})
}

// filter restricts any column in a way that suits its type.
func (g *generator) filter(c column) []string {
	switch {
	case c.typ.IsCollection() && g.chance(80):
		return []string{g.contains(c)}
	case c.typ.Kind == cql.KindMap && g.chance(70):
		return []string{fmt.Sprintf("%s[%s] = %s", c.name, g.literal(c.typ.Params[0]), g.literal(c.typ.Params[1]))}
	case g.chance(50):
		return g.slice(c)
	}
	return g.points([]column{c}, 25)
}

func (g *generator) contains(c column) string {
	if c.typ.Kind == cql.KindMap && g.chance(50) || g.slip() {
		return c.name + " CONTAINS KEY " + g.literal(c.typ.Params[0])
	}
	return c.name + " CONTAINS " + g.literal(c.typ.Params[len(c.typ.Params)-1])
}

// where returns a WHERE clause, sometimes out of order, and rarely with a relation too few or too many.
func (g *generator) where(relations []string) string {
	if g.slip() {
		relations = sample(g, relations, max(len(relations)-1, 0))
	}
	if g.slip() {
		relations = slices.Concat(relations, g.filter(pick(g, g.columns())))
	}
	if g.chance(15) {
		relations = sample(g, relations, len(relations))
	}
	return clause("WHERE", relations)
}
