package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/test/internal/client"
)

const allowFiltering = " ALLOW FILTERING"

// scope is the partitions that a query reads.
type scope uint8

const (
	onePartition scope = iota
	listedPartitions
	tokenRange
	wholeTable
)

var (
	numericKinds = []cql.Kind{
		cql.KindTinyint, cql.KindSmallint, cql.KindInt, cql.KindBigint, cql.KindVarint,
		cql.KindFloat, cql.KindDouble, cql.KindDecimal, cql.KindCounter,
	}
	pageSizes = []int{0, 1, 1, 2, 3, 5, 100}
)

// query returns a SELECT and its page size.
func (g *generator) query() client.Request {
	scope := pick(g, []scope{onePartition, onePartition, onePartition, listedPartitions, tokenRange, wholeTable, wholeTable})
	request := client.Request{PageSize: pick(g, pageSizes)}
	if g.chance(8) {
		request.Text = g.distinctQuery(scope)
		return request
	}
	choose := g.rowRelations
	if len(g.indexes) > 0 && g.chance(65) {
		choose = g.indexedRelations
	}
	relations, filtering := choose(scope)
	selection, groupBy := g.selection()
	request.Text = "SELECT " + selection + " FROM " + g.name + g.where(relations) + groupBy
	// Cassandra sorts the rows of JSON * from several partitions as texts.
	if len(g.clustering) > 0 && (selection != "JSON *" || scope == onePartition) && (scope <= listedPartitions && g.chance(35) && (len(g.indexes) == 0 || g.chance(30)) || g.slip()) {
		request.Text += g.orderBy()
		if scope != onePartition {
			request.PageSize = 0 // whether Cassandra refuses to page this depends on the page size
		}
	}
	request.Text += g.limit(" PER PARTITION LIMIT ", 15, 3) + g.limit(" LIMIT ", 25, 8)
	if filtering && g.chance(90) || g.chance(5) || g.listsGlobalIndex(request.Text) {
		request.Text += allowFiltering
	}
	return request
}

func (g *generator) distinctQuery(scope scope) string {
	columns := slices.Concat(g.partition, sample(g, g.static, g.between(0, 2)))
	if g.chance(10) {
		columns = sample(g, g.columns(), 2)
	}
	relations, suffix := g.partitionRelations(scope), ""
	if len(g.static) > 0 && g.chance(25) {
		relations, suffix = append(relations, g.filter(pick(g, g.static))...), allowFiltering
	}
	return "SELECT DISTINCT " + commas(columns, columnName) + " FROM " + g.name + g.where(relations) + g.limit(" LIMIT ", 30, 3) + suffix
}

func (g *generator) partitionRelations(scope scope) []string {
	switch scope {
	case onePartition:
		return g.points(g.partition, 0)
	case listedPartitions:
		return g.points(g.partition, 80)
	case tokenRange:
		return g.tokenRange()
	}
	return nil
}

// rowRelations returns the relations of a query, and whether they are likely to need filtering.
func (g *generator) rowRelations(scope scope) (relations []string, filtering bool) {
	relations = g.partitionRelations(scope)
	filterable := g.cells()
	if scope == wholeTable {
		filterable = append(filterable, g.partition...)
	}
	if g.chance(55) {
		rows := g.rowRange()
		relations, filtering = append(relations, rows...), len(rows) > 0 && scope >= tokenRange
	} else {
		filterable = append(filterable, g.clustering...)
	}
	if g.chance(30) {
		for _, c := range sample(g, filterable, pick(g, []int{1, 1, 2})) {
			relations, filtering = append(relations, g.filter(c)...), true
		}
	}
	return relations, filtering
}

// selection returns what to select, and a GROUP BY clause or nothing.
func (g *generator) selection() (selectors, groupBy string) {
	if g.chance(15) {
		key := g.primaryKey()
		columns := key[:g.between(len(g.partition), len(key))]
		if g.chance(15) {
			columns = columns[g.random.IntN(len(columns)):]
		}
		groupBy = " GROUP BY " + commas(columns, columnName)
	}
	switch {
	case groupBy != "" && g.chance(75) || g.chance(10):
		selectors = g.several(1, 3, g.aggregate)
		if g.chance(50) {
			selectors += ", " + g.selector()
		}
	case g.chance(55):
		selectors = "*"
	default:
		selectors = g.several(1, 4, g.selector)
	}
	if g.chance(5) {
		selectors = "JSON " + selectors
	}
	return selectors, groupBy
}

func (g *generator) selector() string {
	c := pick(g, g.columns())
	switch n := g.random.IntN(100); {
	case n < 15 && g.style == timestamped && len(g.cells()) > 0:
		return g.oneOf("writetime", "writetime", "maxwritetime") + "(" + pick(g, g.cells()).name + ")"
	case n < 25 && g.style == timestamped && len(g.cells()) > 0:
		// The client states the time, so what remains of a TTL is the same on both servers.
		return "ttl(" + pick(g, g.cells()).name + ")"
	case n < 30:
		return "token(" + commas(g.partition, columnName) + ")"
	case n < 35:
		return c.name + " AS alias"
	case n < 50 && (c.typ.Kind == cql.KindSet || c.typ.Kind == cql.KindMap):
		from, to := g.literal(c.typ.Params[0]), g.literal(c.typ.Params[0])
		return c.name + "[" + g.oneOf(from+" .. "+to, from+" ..", ".. "+to) + "]" + alias(c)
	case n < 70 && slices.Contains([]cql.Kind{cql.KindSet, cql.KindMap, cql.KindUDT}, c.typ.Kind):
		part, _ := g.part(c)
		return part + alias(c)
	case n >= 75 && (c.typ.IsNative() || !g.isDescending(c)): // Cassandra's functions take no such collection
		return g.computed(c)
	}
	return c.name
}

// alias names a selection by a key that holds a user type, whose fields Cassandra would print in no fixed order.
func alias(c column) string {
	if c.typ.IsCollection() && c.typ.Params[0].Contains(func(t *cql.Type) bool { return t.Kind == cql.KindUDT }) {
		return " AS part"
	}
	return ""
}

func (g *generator) aggregate() string {
	c := pick(g, g.columns())
	switch {
	case g.chance(30):
		return "count(*)"
	case slices.Contains(numericKinds, c.typ.Kind) && g.chance(60) || g.slip():
		return g.oneOf("sum", "avg") + "(" + c.name + ")"
	}
	return g.oneOf("count", "min", "max") + "(" + c.name + ")"
}

func (g *generator) orderBy() string {
	orderings := g.orderings(g.chance(70))[:g.between(1, len(g.clustering))]
	if g.chance(10) {
		orderings = sample(g, slices.Concat(orderings[1:], g.orderings(false)[:1]), g.between(1, 2))
	}
	return " ORDER BY " + strings.Join(orderings, ", ")
}

// limit returns, at the given chance, the keyword and a number up to most.
func (g *generator) limit(keyword string, percent, most int) string {
	switch {
	case !g.chance(percent):
		return ""
	case g.slip():
		return keyword + "0"
	}
	return fmt.Sprint(keyword, g.between(1, most))
}
