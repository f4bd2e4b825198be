package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

var (
	timeKinds   = []cql.Kind{cql.KindTimestamp, cql.KindDate, cql.KindTimeUUID}
	castTargets = strings.Fields("tinyint smallint int bigint varint float double decimal text ascii timestamp date")
)

// computed returns a function, cast or operation that suits a column, or rarely one that suits another type.
func (g *generator) computed(c column) string {
	t := c.typ
	if g.slip() {
		t = g.anyType(1)
	}
	switch {
	case g.chance(25):
	case slices.Contains(numericKinds, t.Kind):
		return g.arithmetic(c)
	case slices.Contains(timeKinds, t.Kind) || t.Kind == cql.KindTime:
		return g.ofTime(c)
	case t.Kind == cql.KindMap:
		return g.oneOf("map_keys", "map_values", "collection_count") + "(" + c.name + ")"
	case t.IsCollection():
		return "collection_" + g.oneOf("count", "min", "max", "sum", "avg") + "(" + c.name + ")"
	case t.Kind == cql.KindVector:
		return fmt.Sprintf("similarity_%s(%s, %[2]s)", g.oneOf("euclidean", "dot_product", "cosine"), c.name)
	case t.IsText() && !slices.Contains(g.domain(t), "'😀'"): // which Cassandra would cut in two
		return fmt.Sprintf("mask_%s(%s, %d, %d%s)", g.oneOf("inner", "outer"), c.name, g.between(-1, 2), g.between(0, 2), g.oneOf("", ", '#'"))
	}
	switch n := g.random.IntN(100); {
	case n < 25:
		return g.oneOf("to_json", "toJson") + "(" + c.name + ") AS encoded" // Cassandra heads it with the name that it met first
	case n < 45:
		return g.oneOf("mask_null", "mask_default", "mask_hash") + "(" + c.name + ")"
	case n < 55:
		return "mask_replace(" + c.name + ", " + c.name + ")"
	case n < 80 && t.IsNative():
		return t.String() + g.oneOf("_as_blob", "AsBlob") + "(" + c.name + ")"
	case t.IsNative():
		return g.cast(c, "text")
	}
	return "(" + c.name + ", " + pick(g, g.columns()).name + ")"
}

// cast leaves a descending column of the type as it is, since Cassandra takes that for another type.
func (g *generator) cast(c column, to string) string {
	if g.isDescending(c) && c.typ.String() == to {
		return c.name
	}
	return "CAST(" + c.name + " AS " + to + ")"
}

// arithmetic leaves out exp and log, whose last digit may differ.
func (g *generator) arithmetic(c column) string {
	switch n := g.random.IntN(100); {
	case n < 30:
		return g.cast(c, pick(g, castTargets))
	case n < 45:
		return g.oneOf("abs", "round", "-") + "(" + c.name + ")"
	}
	numbers := slices.DeleteFunc(g.columns(), func(other column) bool {
		return other.name != c.name && !slices.Contains(numericKinds, other.typ.Kind)
	})
	return c.name + " " + g.oneOf("+", "-", "*", "/", "%") + " " + pick(g, numbers).name
}

func (g *generator) ofTime(c column) string {
	switch n := g.random.IntN(100); {
	case n < 20:
		return g.cast(c, g.oneOf("timestamp", "date", "text"))
	case n < 40:
		return c.name + g.oneOf(" + ", " - ") + g.oneOf("1d", "1mo", "2y3d", "90m")
	case n < 60 || c.typ.Kind == cql.KindTime:
		return "floor(" + c.name + ", " + g.oneOf("1h", "1d", "7d", "1mo") + ")"
	}
	return g.oneOf("to_date", "toDate", "to_timestamp", "toTimestamp", "to_unix_timestamp", "toUnixTimestamp",
		"min_timeuuid", "maxTimeuuid") + "(" + c.name + ")"
}
