package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// jsonRow returns what follows INSERT INTO t to write some columns as JSON.
func (g *generator) jsonRow(columns []column) string {
	object := commas(columns, func(c column) string { return fmt.Sprintf("%q: %s", c.name, g.json(c.typ)) })
	return "JSON " + cql.QuoteString("{"+object+"}") + g.oneOf("", " DEFAULT NULL", " DEFAULT UNSET", " DEFAULT UNSET")
}

// json is literal in JSON's notation.
func (g *generator) json(t *cql.Type) string {
	element := func() string { return g.json(t.Params[0]) }
	switch t.Kind {
	case cql.KindList, cql.KindSet:
		return "[" + g.several(0, 3, element) + "]"
	case cql.KindVector:
		return "[" + g.several(t.Dimension, t.Dimension, element) + "]"
	case cql.KindTuple:
		return "[" + commas(t.Params, g.json) + "]"
	case cql.KindUDT:
		i := g.random.IntN(len(t.Fields))
		return fmt.Sprintf("{%q: %s}", t.Fields[i], g.json(t.Params[i]))
	case cql.KindMap:
		key := element()
		if key[0] != '"' {
			key = strconv.Quote(key)
		}
		return "{" + key + ": " + g.json(t.Params[1]) + "}"
	}
	text := g.literal(t)
	// Cassandra refuses a number below 2^31 as a timestamp.
	if _, err := strconv.ParseInt(text, 10, 64); (err == nil && t != cql.Timestamp || t == cql.Boolean) && g.chance(70) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(strings.Trim(text, "'"), "''", "'"))
}
