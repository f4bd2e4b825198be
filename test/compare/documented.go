package main

import (
	"errors"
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
		"Cannot use CONTAINS on non-collection column",
	}
	onlySibylRefuses = []string{
		"Invalid null value in condition for column",
		"Unsupported null value for column",
	}
	// Whether a server gets as far as these, if another condition is false, depends on the order.
	besideFalseCondition = []string{
		"Invalid comparison with",
		"Range deletions are not supported for specific columns",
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
	case !s.isQuery && !s.tookEffect(a) && !s.tookEffect(b):
		return says(a, besideFalseCondition) || says(b, besideFalseCondition)
	case a.Refused():
		return says(a, onlyCassandraRefuses)
	}
	return strings.Contains(s.Text, "null") && says(b, onlySibylRefuses)
}

// agreeOnAllCells reports whether two servers agree once a query selects every column.
// Cassandra loses a row whose INSERT has expired unless one of its live cells is selected.
func agreeOnAllCells(a, b *client.Session, s statement, resultA, resultB *client.Result) (bool, error) {
	if s.widened == "" || resultA.Refused() || resultB.Refused() {
		return false, nil
	}
	wideA, errA := run(a, client.Request{Text: s.widened})
	wideB, errB := run(b, client.Request{Text: s.widened})
	narrowB, errNarrow := run(b, client.Request{Text: s.Text})
	if err := errors.Join(errA, errB, errNarrow); err != nil {
		return false, err
	}
	return !wideA.Refused() && wideA.Equal(wideB) && narrowB.Equal(resultB) && len(wideB.Rows) == len(resultB.Rows), nil
}
