// Package answers checks that the queries of an example give the rows that it promises.
package answers

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/sibyltest"
)

// Check starts a server on the example in the current folder, and compares the rows of each query in 3-queries.cql.
// It returns a session, and the table that each query read.
func Check(t *testing.T, answers [][]string) (session *gocql.Session, tables []string) {
	server := sibyltest.Start(t, sibyltest.WithInit("."))
	session, err := gocql.NewCluster(server.Addr()).CreateSession()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)

	script, err := os.ReadFile("3-queries.cql")
	if err != nil {
		t.Fatal(err)
	}
	queries := syntax.Split(string(script))
	if len(queries) != len(answers) {
		t.Fatalf("%d queries, but %d answers", len(queries), len(answers))
	}
	for i, span := range queries {
		table, rows := read(t, session.Query(string(script[span.Start:span.End])))
		if !slices.Equal(rows, answers[i]) {
			t.Errorf("Q%d:\ngot  %q\nwant %q", i+1, rows, answers[i])
		}
		tables = append(tables, table)
	}
	return session, tables
}

// read returns the table that a query reads, and its rows as text.
func read(t *testing.T, query *gocql.Query) (table string, rows []string) {
	t.Helper()
	iter := query.Iter()
	columns := iter.Columns()
	records, err := iter.SliceMap()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records {
		var cells []string
		for _, column := range columns {
			value := record[column.Name]
			if date, isDate := value.(time.Time); isDate {
				value = date.Format(time.DateOnly)
			}
			cells = append(cells, fmt.Sprint(value))
		}
		rows = append(rows, strings.Join(cells, " | "))
	}
	return columns[0].Table, rows
}
