// Package users checks that the example's queries give the answers they promise.
package users

import (
	"testing"

	"github.com/sibyldb/sibyl/examples/internal/answers"
)

// rows holds the rows of each query in 3-queries.cql, in order. An index gives them in token order.
var rows = [][]string{
	{"00000000-0000-4000-8000-000000000002 | User Two"},
	{},
	{"User One | GB | 2029-03-01", "User Three | FR | 2030-02-20"},
	{"User Two | two@example.org", "User Four | user4@example.com"},
	{"User Two | 2030-01-15", "User Five | 2030-04-10"},
	{"User One", "User Two", "User Five"},
}

func TestQueries(t *testing.T) { answers.Check(t, rows) }
