package main

import (
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// domainSize is the number of values that a column or native type takes in one schema.
const domainSize = 3

// nativeConstants lie near the edges of each type's order. No two of a type are
// equal, as 1.0 and 1.00 are: which of those a key keeps is not defined.
var nativeConstants = map[cql.Kind]string{
	cql.KindASCII:     "'' 'a' 'A' 'ab' 'b'",
	cql.KindBigint:    "0 -1 1 4294967296 9223372036854775807 -9223372036854775808",
	cql.KindBlob:      "0x 0x00 0x0000 0x00ff 0x7f 0x80 0xff",
	cql.KindBoolean:   "true false",
	cql.KindCounter:   "0 1 -3 10 9223372036854775807",
	cql.KindDate:      "'1969-12-31' '1970-01-01' '2024-02-29' '9999-12-31'",
	cql.KindDecimal:   "0 1.50 -1.5 10 9.99 1e-3 -2e5",
	cql.KindDouble:    "0.0 -0.0 1.5 -2.25 1e100 NaN -Infinity",
	cql.KindDuration:  "0s 1h -90m 1mo2d 1ns",
	cql.KindFloat:     "0.0 -0.0 0.5 -3.0 1e10 NaN Infinity",
	cql.KindInet:      "'9.0.0.1' '10.0.0.1' '200.0.0.1' '::1' 'ff00::1'",
	cql.KindInt:       "0 1 2 -1 256 2147483647 -2147483648",
	cql.KindSmallint:  "0 1 -1 256 32767 -32768",
	cql.KindText:      "'' 'a' 'ab' 'b' 'é' '😀' 'it''s'",
	cql.KindTime:      "'00:00:00' '00:00:00.000000001' '12:30:00' '23:59:59.999999999'",
	cql.KindTimestamp: "0 -1 1 1700000000123 '1900-01-01T00:00:00Z'",
	// Cassandra rounds a time before 1970 up to the next millisecond.
	cql.KindTimeUUID: "00000000-0001-11e0-8000-000000000000 ffffffff-0000-11e0-8000-000000000000 " +
		"00000000-0001-11e0-7f00-000000000000 00000000-0000-11e1-8080-808080808080",
	cql.KindTinyint: "0 1 -1 127 -128",
	cql.KindUUID: "00000000-0001-1000-8000-000000000000 ffffffff-0000-1000-8000-000000000000 " +
		"00000000-0000-4000-8000-000000000000 ffffffff-0000-4000-8000-000000000000",
	cql.KindVarint: "0 -1 127 128 -129 18446744073709551616 -18446744073709551616",
}

// literal returns a value of a type.
func (g *generator) literal(t *cql.Type) string {
	element := func() string { return g.literal(t.Params[0]) }
	switch t.Kind {
	case cql.KindList:
		return "[" + g.several(0, 3, element) + "]"
	case cql.KindSet:
		return "{" + g.several(0, 3, element) + "}"
	case cql.KindMap:
		keys := sample(g, g.domain(t.Params[0]), g.between(0, 3))
		if !t.Params[0].IsNative() {
			keys = keys[:min(len(keys), 1)] // two might be equal, and Cassandra would keep either value
		}
		return "{" + commas(keys, func(key string) string { return key + ": " + g.literal(t.Params[1]) }) + "}"
	case cql.KindTuple:
		return "(" + commas(t.Params, g.literalOrNull) + ")"
	case cql.KindUDT:
		fields := each(t.Params, g.literalOrNull)
		for i, name := range t.Fields {
			fields[i] = name + ": " + fields[i]
		}
		return "{" + strings.Join(sample(g, fields, g.between(1, len(fields))), ", ") + "}"
	case cql.KindVector:
		return "[" + g.several(t.Dimension, t.Dimension, element) + "]"
	}
	return pick(g, g.domain(t))
}

func (g *generator) literalOrNull(t *cql.Type) string {
	if g.chance(15) {
		return "null"
	}
	return g.literal(t)
}

// domain returns a few values of a type: always the same ones if it is native.
func (g *generator) domain(t *cql.Type) []string {
	if !t.IsNative() {
		values := make([]string, domainSize)
		for i := range values {
			values[i] = g.literal(t)
		}
		return values
	}
	if g.constants[t.Kind] == nil {
		g.constants[t.Kind] = sample(g, strings.Fields(nativeConstants[t.Kind]), domainSize)
	}
	return g.constants[t.Kind]
}

// value returns one of a column's values or, rarely, something that may not suit it.
func (g *generator) value(c column) string {
	if g.chance(25) && g.slip() {
		if c.typ.Kind == cql.KindTuple || c.typ.Kind == cql.KindUDT { // Cassandra would take a constant for the first field
			return g.oneOf("null", "[]", "{}")
		}
		return g.oneOf("null", "'x'", "1.5", "[]", "{}")
	}
	return pick(g, c.domain)
}

// valueOrNull returns a value to store in a column or to compare it with.
func (g *generator) valueOrNull(c column) string {
	switch {
	case g.chance(10):
		return "null"
	case c.typ.IsMultiCell() && g.chance(50):
		return g.literal(c.typ)
	}
	return g.value(c)
}
