package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// style is the way in which a table is written. Two servers' clocks differ, so a
// table takes either the client's timestamps or the server's, never both.
type style uint8

const (
	// timestamped tables are written USING TIMESTAMP, and may be asked for write times and TTLs.
	timestamped style = iota
	// conditional tables leave timestamps to the server, and so may be written with IF.
	conditional
	// counting tables hold counters.
	counting
)

// maxTypeDepth is how deeply types nest.
const maxTypeDepth = 2

// fixedCompaction keeps DESCRIBE from showing the default, which is a setting of the server.
const fixedCompaction = "compaction = {'class': 'SizeTieredCompactionStrategy'}"

type column struct {
	name   string
	typ    *cql.Type
	domain []string
}

func columnName(c column) string { return c.name }

func (c column) definition() string { return c.name + " " + c.typ.String() }

// table is the one table of a schema, named t, or a view of it.
type table struct {
	name                                   string
	compact                                bool
	indexes                                []index
	style                                  style
	partition, clustering, static, regular []column
	// descending has an entry for each clustering column.
	descending []bool
}

func (t *table) primaryKey() []column { return slices.Concat(t.partition, t.clustering) }
func (t *table) cells() []column      { return slices.Concat(t.static, t.regular) }
func (t *table) columns() []column    { return slices.Concat(t.primaryKey(), t.cells()) }

// schema chooses the user types and the table, and returns their definitions.
func (g *generator) schema() []string {
	var definitions []string
	for range g.between(0, 2) {
		definitions = append(definitions, g.newUserType())
	}
	g.name = "t"
	g.style = pick(g, []style{timestamped, timestamped, timestamped, timestamped, conditional, conditional, conditional, counting})
	g.partition = g.newColumns("p", pick(g, []int{1, 1, 2}), g.keyType)
	g.clustering = g.newColumns("c", pick(g, []int{0, 1, 1, 2, 2, 2, 3, 3}), g.keyType)
	if len(g.clustering) > 0 {
		g.static = g.newColumns("s", g.between(0, 2), g.cellType)
	}
	g.regular = g.newColumns("v", g.between(1, 4), g.cellType)
	if g.compact = g.chance(8); g.compact {
		g.static, g.regular = nil, g.newColumns("v", 1, func() *cql.Type { return g.cellType().Freeze() })
	}
	for range g.clustering {
		g.descending = append(g.descending, g.chance(40))
	}
	if len(g.partition) == 1 { // an empty partition key would waste a third of the statements
		key := &g.partition[0]
		key.domain = slices.DeleteFunc(slices.Clone(key.domain), func(v string) bool { return v == "''" || v == "0x" })
	}
	return append(definitions, g.createTable())
}

func (g *generator) createTable() string {
	columns := slices.Concat(
		each(g.primaryKey(), column.definition),
		each(g.static, func(c column) string { return c.definition() + " STATIC" }),
		each(g.regular, column.definition))
	text := fmt.Sprintf("CREATE TABLE t (%s, %s)", strings.Join(columns, ", "), g.keyClause())
	options := []string{fixedCompaction}
	if g.compact {
		options = append(options, "COMPACT STORAGE")
	}
	if len(g.clustering) > 0 {
		options = append(options, "CLUSTERING ORDER BY ("+strings.Join(g.orderings(false), ", ")+")")
	}
	if g.style != counting && g.chance(15) {
		options = append(options, fmt.Sprint("default_time_to_live = ", 2*shortestTTL))
	}
	return text + clause("WITH", options)
}

func (t *table) isDescending(c column) bool {
	i := slices.Index(each(t.clustering, columnName), c.name)
	return i >= 0 && t.descending[i]
}

func (t *table) keyClause() string {
	key := append([]string{"(" + commas(t.partition, columnName) + ")"}, each(t.clustering, columnName)...)
	return "PRIMARY KEY (" + strings.Join(key, ", ") + ")"
}

// orderings returns the clustering columns with their directions, or the opposite ones.
func (t *table) orderings(reversed bool) []string {
	texts := make([]string, len(t.clustering))
	for i, c := range t.clustering {
		texts[i] = c.name + " ASC"
		if t.descending[i] != reversed {
			texts[i] = c.name + " DESC"
		}
	}
	return texts
}

// clause joins parts with AND after a keyword, or is empty if there are none.
func clause(keyword string, parts []string) string {
	if len(parts) == 0 {
		return ""
	}
	return " " + keyword + " " + strings.Join(parts, " AND ")
}

func (g *generator) newColumns(prefix string, count int, newType func() *cql.Type) []column {
	columns := make([]column, count)
	for i := range columns {
		t := newType()
		columns[i] = column{name: fmt.Sprint(prefix, i), typ: t, domain: g.domain(t)}
	}
	return columns
}

func (g *generator) newUserType() string {
	fields := g.newColumns("f", g.between(1, 3), func() *cql.Type { return g.anyType(1).Freeze() })
	t := &cql.Type{Kind: cql.KindUDT, Name: fmt.Sprint("u", len(g.userTypes)), Fields: each(fields, columnName)}
	for _, field := range fields {
		t.Params = append(t.Params, field.typ)
	}
	g.userTypes = append(g.userTypes, t)
	return fmt.Sprintf("CREATE TYPE %s (%s)", t.Name, commas(fields, column.definition))
}

func (g *generator) keyType() *cql.Type {
	if g.chance(80) {
		return g.orderedType(0)
	}
	return g.orderedType(maxTypeDepth)
}

func (g *generator) cellType() *cql.Type {
	if g.style == counting {
		return cql.Counter
	}
	if g.chance(20) {
		return g.anyType(maxTypeDepth).Freeze()
	}
	return g.anyType(maxTypeDepth)
}

// orderedType returns a type that can be part of a key.
func (g *generator) orderedType(depth int) *cql.Type {
	for {
		if t := g.anyType(depth); !t.HasDuration() {
			return t.Freeze()
		}
	}
}

// anyType returns a type, other than counter, that nests at most depth deep.
func (g *generator) anyType(depth int) *cql.Type {
	if depth == 0 || g.chance(85-20*depth) {
		return g.nativeType()
	}
	inner := func() *cql.Type { return g.anyType(depth - 1).Freeze() }
	switch n := g.random.IntN(10); {
	case n < 2:
		return cql.ListOf(inner())
	case n < 4:
		return cql.SetOf(g.orderedType(depth - 1))
	case n < 6:
		return cql.MapOf(g.orderedType(depth-1), inner())
	case n < 8 && len(g.userTypes) > 0:
		return pick(g, g.userTypes)
	case n < 9:
		return cql.TupleOf(inner(), inner())
	}
	return cql.VectorOf(pick(g, []*cql.Type{cql.Float, cql.Int, cql.Varint}), g.between(1, 3))
}

func (g *generator) nativeType() *cql.Type {
	kind := cql.Kind(g.random.IntN(int(cql.KindList)))
	if kind == cql.KindCounter || g.chance(20) {
		return cql.Int
	}
	return cql.Native(kind.String())
}
