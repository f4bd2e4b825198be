package main

import (
	"fmt"
	"slices"
	"strings"
)

// view is a materialized view of the table t.
type view struct {
	table
	// filters are the relations of its WHERE clause other than IS NOT NULL.
	filters []string
}

// newView returns the definition of a view with the base's key in another order, and mostly with one more column in it.
func (g *generator) newView() string {
	key, others := g.primaryKey(), sample(g, g.regular, len(g.regular))
	if t := others[0].typ; g.chance(70) && !t.IsMultiCell() && !t.HasDuration() || g.slip() {
		key, others = append(key, others[0]), others[1:]
	}
	key = sample(g, key, len(key))
	v := &view{table: table{name: fmt.Sprint("m", len(g.views)), style: g.style, regular: others}}
	width := pick(g, []int{1, 1, 2})
	for _, c := range key {
		// In a view's partition key, Cassandra goes on comparing a descending column backwards.
		if len(v.partition) < width && !g.isDescending(c) {
			v.partition = append(v.partition, c)
		} else {
			v.clustering = append(v.clustering, c)
		}
	}
	selection := "*"
	if len(g.static) > 0 && !g.slip() || g.chance(50) {
		v.regular = others[:g.between(0, len(others))]
		selection = commas(v.columns(), columnName)
	}
	for _, c := range sample(g, g.primaryKey(), pick(g, []int{0, 0, 0, 1, 1, 2})) {
		if !c.typ.IsCollection() || !g.isDescending(c) {
			v.filters = append(v.filters, g.filter(c)...)
		}
	}
	relations := append(each(key, func(c column) string { return c.name + " IS NOT NULL" }), v.filters...)
	text := fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS SELECT %s FROM t%s %s", v.name, selection, clause("WHERE", relations), v.keyClause())
	isOrdered := len(v.clustering) > 0 && g.chance(80)
	for _, c := range v.clustering {
		v.descending = append(v.descending, isOrdered && g.chance(40) || !isOrdered && g.isDescending(c))
	}
	text += " WITH " + fixedCompaction
	if isOrdered {
		text += " AND CLUSTERING ORDER BY (" + strings.Join(v.orderings(false), ", ") + ")"
	}
	g.views = append(g.views, v)
	return text
}

// viewQuery returns a query of a view, made as one of a table would be.
func (g *generator) viewQuery() statement {
	base, v := g.table, pick(g, g.views)
	defer func() { g.table = base }()
	g.table = v.table
	return statement{Request: g.query(), isQuery: true, view: v}
}

// contents returns a query of all that a view holds, and one of the same in its base. The latter also gives rows with a null in the view's key.
func (v *view) contents() (own, base string) {
	selectors := each(v.columns(), columnName)
	if v.style == timestamped {
		selectors = slices.Concat(selectors, each(v.regular, func(c column) string { return fmt.Sprintf("writetime(%s), ttl(%[1]s)", c.name) }))
	}
	selection := "SELECT " + strings.Join(selectors, ", ") + " FROM "
	return selection + v.name, selection + "t" + clause("WHERE", v.filters) + allowFiltering
}
