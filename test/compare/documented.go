package main

import (
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/test/internal/client"
)

// These are phrases of the refusals that, as docs/compatibility.md says, only one of the two makes.
var (
	onlyCassandraRefuses = []string{
		"Multi-column slice restrictions cannot be used for filtering",
		"Multicolumn IN filters are not supported",
		"Cannot use CONTAINS KEY on non-map column", // a descending one
		"Vector indexes only support ANN queries",
	}
	onlySibylRefuses = []string{
		"Invalid null value in condition for column",
	}
	// Cassandra does not get as far as these once a condition has failed.
	besideFalseCondition = []string{
		"Invalid comparison with",
		"is mandatory for this COMPACT STORAGE table",
	}
)

// isDocumented reports whether two answers differ in a way that is meant.
func isDocumented(s statement, a, b *client.Result) bool {
	says := func(result *client.Result, phrases []string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(result.Message, phrase) })
	}
	switch {
	case a.Refused() == b.Refused():
		return !a.Refused() && s.searchesStaticSet
	case !s.isQuery:
		return !s.tookEffect(a) && says(b, besideFalseCondition)
	case a.Refused():
		return says(a, onlyCassandraRefuses)
	}
	return strings.Contains(s.Text, "null") && says(b, onlySibylRefuses)
}
