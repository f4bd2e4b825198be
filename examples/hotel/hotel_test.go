// Package hotel checks that the example's queries give the answers they promise.
package hotel

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sibyldb/sibyl/examples/internal/answers"
)

// rows holds the rows of each query in 3-queries.cql, in order.
var rows = [][]string{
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
	session, tables := answers.Check(t, rows)
	for i, table := range tables {
		var comment string
		err := session.Query("SELECT comment FROM system_schema.tables WHERE keyspace_name = 'hotel' AND table_name = ?", table).Scan(&comment)
		if err != nil || !strings.HasPrefix(comment, fmt.Sprintf("Q%d. ", i+1)) {
			t.Errorf("the comment of %s does not name its query: %q, %v", table, comment, err)
		}
	}
}
