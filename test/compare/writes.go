package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// shortestTTL, in seconds, is so long that cells expire only when the client moves the time on.
const shortestTTL = 100_000

// write returns a statement that changes data.
func (g *generator) write() string {
	g.writes++
	if g.chance(12) {
		return g.batch()
	}
	partition := g.points(g.partition, 8)
	return g.modification(partition)
}

// batch mostly stays in one partition, as it must if it has conditions.
func (g *generator) batch() string {
	kind := g.oneOf("", "UNLOGGED ")
	if g.style == counting && !g.slip() {
		kind = "COUNTER "
	}
	partition := g.points(g.partition, 0)
	statements := make([]string, g.between(1, 4))
	for i := range statements {
		if g.chance(10) {
			partition = g.points(g.partition, 0)
		}
		statements[i] = g.modification(partition)
	}
	return "BEGIN " + kind + "BATCH " + strings.Join(statements, "; ") + "; APPLY BATCH"
}

// modification returns an INSERT, UPDATE or DELETE, given a relation for each partition key column.
func (g *generator) modification(partition []string) string {
	switch n := g.random.IntN(100); {
	case g.style == counting: // never deleted, since counting on from a deleted counter is not defined
		return g.update(partition)
	case n < 40:
		return g.insert(partition)
	case n < 78:
		return g.update(partition)
	case n < 88:
		return g.deleteCells(partition)
	}
	return g.deleteRows(partition)
}

// target chooses cells to change, and the clustering columns needed to reach them.
func (g *generator) target() (cells, clustering []column) {
	cells = sample(g, g.cells(), g.between(1, 3))
	isRegular := func(c column) bool { return slices.Contains(each(g.regular, columnName), c.name) }
	if slices.ContainsFunc(cells, isRegular) != g.slip() {
		clustering = g.clustering
	}
	return cells, clustering
}

func (g *generator) insert(partition []string) string {
	cells, clustering := g.target()
	if g.chance(10) {
		cells, clustering = nil, g.clustering
	}
	values := each(g.partition, g.value)
	for i, relation := range partition {
		if value, ok := strings.CutPrefix(relation, g.partition[i].name+" = "); ok {
			values[i] = value
		}
	}
	values = slices.Concat(values, each(clustering, g.value), each(cells, g.valueOrNull))
	text := fmt.Sprintf("INSERT INTO t (%s) VALUES (%s)",
		commas(slices.Concat(g.partition, clustering, cells), columnName), strings.Join(values, ", "))
	if g.chance(10) && (!g.compact || len(g.clustering) > 0) { // Cassandra would miss a hidden column
		text = "INSERT INTO t " + g.jsonRow(slices.Concat(g.partition, clustering, cells))
	}
	if g.style == conditional && g.chance(25) {
		text += " IF NOT EXISTS"
	}
	return text + clause("USING", append(g.timestamp(), g.ttl()...))
}

func (g *generator) update(partition []string) string {
	cells, clustering := g.target()
	return "UPDATE t" + clause("USING", append(g.timestamp(), g.ttl()...)) + " SET " + commas(cells, g.assignment) +
		g.where(slices.Concat(partition, g.points(clustering, 10))) + g.conditions()
}

func (g *generator) deleteCells(partition []string) string {
	cells, clustering := g.target()
	deleted := commas(cells, func(c column) string {
		if c.typ.IsMultiCell() && g.chance(60) {
			part, _ := g.part(c)
			return part
		}
		return c.name
	})
	return "DELETE " + deleted + " FROM t" + clause("USING", g.timestamp()) +
		g.where(slices.Concat(partition, g.points(clustering, 10))) + g.conditions()
}

func (g *generator) deleteRows(partition []string) string {
	text := "DELETE FROM t" + clause("USING", g.timestamp())
	if g.chance(35) {
		return text + g.where(slices.Concat(partition, g.points(g.clustering, 10))) + g.conditions()
	}
	return text + g.where(slices.Concat(partition, g.rowRange()))
}

// timestamp drifts upwards slowly: many tie or arrive late, yet no deletion hides a partition for good.
func (g *generator) timestamp() []string {
	if g.style != timestamped {
		return nil
	}
	return []string{fmt.Sprint("TIMESTAMP ", g.writes/10+g.between(-3, 3))}
}

func (g *generator) ttl() []string {
	if g.style != counting && g.chance(20) || g.slip() {
		return []string{fmt.Sprint("TTL ", g.between(0, 3)*shortestTTL)}
	}
	return nil
}

func (g *generator) assignment(c column) string {
	if g.style == counting && !g.slip() {
		return fmt.Sprintf("%s = %[1]s %s %s", c.name, g.oneOf("+", "-"), g.value(c))
	}
	hasParts := c.typ.IsCollection() || c.typ.Kind == cql.KindUDT
	if !hasParts || g.chance(25) || c.typ.Frozen && !g.slip() {
		return c.name + " = " + g.valueOrNull(c)
	}
	switch {
	case c.typ.Kind == cql.KindUDT || c.typ.Kind != cql.KindSet && g.chance(30):
		part, t := g.part(c)
		return part + " = " + g.literalOrNull(t)
	case c.typ.Kind == cql.KindList && g.chance(30):
		return fmt.Sprintf("%s = %s + %[1]s", c.name, g.literal(c.typ))
	case g.chance(65):
		return fmt.Sprintf("%s = %[1]s + %s", c.name, g.literal(c.typ))
	case c.typ.Kind == cql.KindMap:
		return fmt.Sprintf("%s = %[1]s - %s", c.name, g.literal(cql.SetOf(c.typ.Params[0])))
	}
	return fmt.Sprintf("%s = %[1]s - %s", c.name, g.literal(c.typ))
}

// part names one element or field of a collection or user type, and gives its type.
func (g *generator) part(c column) (string, *cql.Type) {
	params := c.typ.Params
	switch c.typ.Kind {
	case cql.KindUDT:
		i := g.random.IntN(len(params))
		return c.name + "." + c.typ.Fields[i], params[i]
	case cql.KindList:
		return c.name + "[" + g.oneOf("0", "0", "1", "2") + "]", params[0]
	}
	return c.name + "[" + g.literal(params[0]) + "]", params[len(params)-1]
}

func (g *generator) conditions() string {
	switch {
	case g.style != conditional || g.chance(60):
		return ""
	case g.chance(25):
		return " IF EXISTS"
	}
	return clause("IF", each(sample(g, g.cells(), g.between(1, 2)), g.condition))
}

func (g *generator) condition(c column) string {
	left, value := c.name, func() string { return g.valueOrNull(c) }
	switch {
	case c.typ.IsCollection() && g.chance(20):
		return g.contains(c)
	case slices.Contains([]cql.Kind{cql.KindList, cql.KindMap, cql.KindUDT}, c.typ.Kind) && g.chance(40):
		var t *cql.Type
		left, t = g.part(c)
		value = func() string { return g.literalOrNull(t) }
	}
	if g.chance(20) {
		return left + " IN (" + g.several(0, 3, value) + ")"
	}
	return left + " " + g.oneOf("=", "=", "!=", "!=", "<", "<=", ">", ">=") + " " + value()
}
