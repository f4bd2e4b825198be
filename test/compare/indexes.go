package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// The classes of index, as they follow USING. A global index has none.
const (
	global = ""
	sai    = "sai"
	sasi   = "org.apache.cassandra.index.sasi.SASIIndex"
)

// index is an index that was asked for. A few are refused.
type index struct {
	column
	// part is keys, values, entries, full or empty.
	part, class string
}

// newIndexes returns the definitions of a few indexes, mostly of one class and on different columns.
func (g *generator) newIndexes() (definitions []string) {
	classes := []string{global, global, global, sai, sai, sai, sasi}
	class, columns := pick(g, classes), g.columns()
	if len(g.partition) == 1 && !g.slip() {
		columns = columns[1:]
	}
	for _, c := range sample(g, columns, g.between(1, 4)) {
		if g.chance(10) {
			class = pick(g, classes)
		}
		if c.typ.Kind == cql.KindVector {
			continue // Cassandra takes any index on one for a vector index
		}
		if class == sasi && c.typ.IsText() && g.isDescending(c) {
			continue // Cassandra would not take it for text
		}
		parts := []string{""}
		switch {
		case g.slip():
			parts = []string{g.oneOf("", "keys", "values", "entries", "full")}
		case c.typ.IsCollection() && c.typ.Frozen:
			parts = []string{"full"}
		case c.typ.Kind == cql.KindMap:
			parts = sample(g, []string{"keys", "values", "entries"}, g.between(1, 3))
		}
		for _, part := range parts {
			g.indexes = append(g.indexes, index{c, part, class})
			definitions = append(definitions, g.createIndex(index{c, part, class}))
		}
	}
	return definitions
}

func (g *generator) createIndex(on index) string {
	target := on.name
	if on.part != "" {
		target = on.part + "(" + target + ")"
	}
	if on.class == global {
		return "CREATE INDEX ON t (" + target + ")"
	}
	text := fmt.Sprintf("CREATE CUSTOM INDEX ON t (%s) USING '%s'", target, on.class)
	switch {
	case !on.typ.IsText() || g.chance(50):
		return text
	case on.class == sai:
		return text + " WITH OPTIONS = {" + g.oneOf("'case_sensitive': 'false'", "'normalize': 'true'", "'ascii': 'true'") + "}"
	}
	return text + " WITH OPTIONS = {'mode': 'CONTAINS'}"
}

// indexedRelations is rowRelations for a query that indexes are likely to serve.
func (g *generator) indexedRelations(scope scope) (relations []string, filtering bool) {
	if scope != listedPartitions || g.chance(20) {
		relations = g.partitionRelations(scope)
	}
	chosen := sample(g, g.indexes, pick(g, []int{1, 1, 1, 2, 2, 3}))
	for _, on := range chosen {
		if !slices.ContainsFunc(relations, func(r string) bool { return strings.HasPrefix(r, on.name+" =") }) {
			relations = append(relations, g.served(on)...)
		}
	}
	switch {
	case g.chance(15):
		return append(relations, g.filter(pick(g, g.columns()))...), true
	case g.chance(15):
		return append(relations, g.rowRange()...), g.chance(60)
	}
	return relations, len(chosen) > 1 && g.chance(70) || g.chance(15)
}

// served restricts a column in a way that its index can serve.
func (g *generator) served(on index) []string {
	switch params := on.typ.Params; {
	case !on.typ.IsMultiCell() || !on.typ.IsCollection():
	case on.part == "keys":
		return []string{on.name + " CONTAINS KEY " + g.literal(params[0])}
	case on.part == "entries":
		return []string{fmt.Sprintf("%s[%s] = %s", on.name, g.literal(params[0]), g.literal(params[len(params)-1]))}
	default:
		return []string{on.name + " CONTAINS " + g.literal(params[len(params)-1])}
	}
	switch {
	case on.class == sasi && on.typ.IsText() && g.chance(60):
		return []string{on.name + " LIKE '" + g.oneOf("", "", "%") + g.oneOf("a", "b", "ab", "t") + g.oneOf("", "%", "%") + "'"}
	case on.class != global && g.chance(45):
		return g.slice(on.column)
	}
	return []string{g.equal(on.column)}
}

// listsGlobalIndex reports whether a query has IN on a global index, for which only Cassandra wants ALLOW FILTERING.
func (t *table) listsGlobalIndex(query string) bool {
	return slices.ContainsFunc(t.indexes, func(on index) bool { return on.class == global && strings.Contains(query, on.name+" IN (") })
}
