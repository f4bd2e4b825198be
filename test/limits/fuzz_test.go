package limits_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/wire"
	"github.com/sibyldb/sibyl/sibyltest"
	"github.com/sibyldb/sibyl/test/internal/client"
)

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// FuzzStatement checks that no statement about rows meets with a fault of the server.
func FuzzStatement(f *testing.F) {
	session := open(f, sibyltest.Start(f).Addr(), 1, readFile(f, "testdata/schema.cql"))
	for line := range strings.Lines(readFile(f, "testdata/statements.cql")) {
		mustRun(f, session, line)
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		switch tree, _ := syntax.Parse(text); tree.(type) {
		case *syntax.Select, *syntax.Insert, *syntax.Update, *syntax.Delete, *syntax.Batch, *syntax.Describe:
		default:
			return
		}
		// The driver cannot read every type that a selector can have.
		if result, err := session.Run(client.Request{Text: text}); err == nil && result.Faulted() {
			t.Fatal(result)
		}
	})
}

// FuzzResume resumes queries from any position, on one node and across two. Each must end, and give only rows of its own.
func FuzzResume(f *testing.F) {
	schema := readFile(f, "testdata/schema.cql")
	sessions := []*client.Session{open(f, sibyltest.Start(f).Addr(), 1, schema), open(f, sibyltest.StartCluster(f, 2).Node(0).Addr(), 2, schema)}
	queries := []string{
		"SELECT k, c, d FROM t", "SELECT k, c, d FROM t WHERE k = 1 ORDER BY c DESC", "SELECT DISTINCT k FROM t",
		"SELECT k, c, d FROM t WHERE k IN (1, 3) AND c IN (1, 3)", "SELECT k, c, d FROM t WHERE k = 3 AND (c, d) > (1, '')",
		"SELECT k, c, d FROM t WHERE i = 1", "SELECT k, c, d FROM t WHERE f > 1", "SELECT k, c, d FROM t WHERE k = 1 AND x LIKE '%ne%'",
		"SELECT k, c FROM t GROUP BY k, c PER PARTITION LIMIT 9 LIMIT 99", "SELECT k, c, d FROM t WHERE token(k) < 0",
		"SELECT key FROM system.local", "DESCRIBE KEYSPACES",
	}
	for i := range 2 * len(queries) {
		f.Add(uint8(i), uint64(i), uint64(1), cql.EncodeInt32(int32(1+i%2*2)), cql.Int.AppendOrdered(nil, cql.EncodeInt32(2)), mutation.AllRows.End)
	}
	f.Fuzz(func(t *testing.T, choice uint8, returned, inPartition uint64, key, start, end []byte) {
		session, text := sessions[choice%2], queries[int(choice/2)%len(queries)]
		state := wire.Encoder{Data: []byte{1}}
		state.Uint(returned)
		state.Uint(inPartition)
		(&mutation.Position{Key: mutation.Key{Token: cql.Token(key), Bytes: key}, Rest: mutation.Slice{Start: start, End: end}}).Encode(&state)
		result, err := session.Run(client.Request{Text: text, PageSize: 7, PagingState: state.Data})
		if err != nil || result.Faulted() {
			t.Fatal(text, result, err)
		}
		rest := mustRun(t, session, text).Rows
		for _, row := range result.Rows {
			i := slices.IndexFunc(rest, func(other [][]byte) bool { return slices.EqualFunc(row, other, slices.Equal) })
			if i < 0 {
				t.Fatalf("%s gave a row that is not its own, or not in order:\n%s", text, result)
			}
			rest = rest[i+1:]
		}
	})
}
