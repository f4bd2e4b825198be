// Package hotel checks that the example's queries give the answers they promise.
package hotel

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

// answers holds the rows of each query in 3-queries.cql, in order.
var answers = [][]string{
	{"Old Lighthouse | Quayside Hotel | 4 | 350", "Old Lighthouse | Hilltop Inn | 3 | 1800"},
	{"Quayside Hotel | 4 | map[city:Exampleton country:GB postcode:EX1 1AA street:1 Quay Road] | 15h0m0s | [en fr]"},
	{"Old Lighthouse | landmark | 350", "Maritime Museum | museum | 900"},
	{
		"2030-06-30 | 101 | true", "2030-06-30 | 102 | false",
		"2030-07-01 | 101 | true", "2030-07-01 | 102 | false",
		"2030-07-02 | 101 | true", "2030-07-02 | 102 | true",
	},
	{"2030-06-30 | 120.00 | GBP", "2030-07-01 | 135.50 | GBP", "2030-07-02 | 135.50 | GBP"},
	{"2030-05-18 | 5 | Good view of the harbour", "2030-03-10 | 4 | Quiet at night"},
	{"balcony | true", "breakfast | false", "wifi | true"},
	{"00000000-0000-4000-8000-000000000001 | quayside | 102 | 2030-06-29 | 2030-07-02 | 300.00 | GBP"},
	{"101 | Guest Two | V9CJ5F | 2030-06-30", "102 | Guest One | K7QM2P | 2030-07-02"},
	{"2030-06-29 | 2030-07-02 | Quayside Hotel | K7QM2P", "2030-03-08 | 2030-03-10 | Quayside Hotel | B3XR8D"},
	{"Guest One | guest1@example.com | map[home:map[city:Sampleford country:GB postcode:SA1 1AA street:1 Sample Street]]"},
}

func TestQueries(t *testing.T) {
	server := sibyltest.Start(t, sibyltest.WithInit("."))
	session, err := gocql.NewCluster(server.Addr()).CreateSession()
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()

	script, err := os.ReadFile("3-queries.cql")
	if err != nil {
		t.Fatal(err)
	}
	queries := syntax.Split(string(script))
	if len(queries) != len(answers) {
		t.Fatalf("%d queries, but %d answers", len(queries), len(answers))
	}
	for i, span := range queries {
		name := fmt.Sprint("Q", i+1)
		t.Run(name, func(t *testing.T) {
			table, rows := read(t, session.Query(string(script[span.Start:span.End])))
			if !slices.Equal(rows, answers[i]) {
				t.Errorf("got  %q\nwant %q", rows, answers[i])
			}
			_, comments := read(t, session.Query(
				"SELECT comment FROM system_schema.tables WHERE keyspace_name = 'hotel' AND table_name = ?", table))
			if len(comments) != 1 || !strings.HasPrefix(comments[0], name+". ") {
				t.Errorf("the comment of %s does not name its query: %q", table, comments)
			}
		})
	}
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
