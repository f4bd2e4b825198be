package limits_test

import (
	"os"
	"regexp"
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

// kinds are groups of words, each of which can stand where another does without breaking the grammar.
var kinds = [][]string{
	strings.Fields("k c d s n i b x f de vi ts day du id l m mm u fu tu v"),
	strings.Fields(`1 2 3 0 -1 2147483647 -9223372036854775808 99999999999999999999 1e9 1e-2147483647 1e99999 -0.0 NaN Infinity null true
		'a' 'b' '' '%' 'é' '2020-02-29' '[1]' 0x 0x00 0x7fffffff01 2d 1mo -1ns 0s [] {} [1,2] {1} {'a':1} {a:1} (1,'a') (null) now() (int)1 (blob)0x
		blob_as_int(0x) blob_as_decimal(0x) blob_as_timestamp(0x) from_json('null') 00000000-0000-1000-8000-000000000000`),
	strings.Fields("= < <= > >= != CONTAINS LIKE IN"),
	strings.Fields("+ - * / %"),
	strings.Fields(`max min avg sum count abs round exp log log10 writetime maxwritetime ttl token to_json from_json to_date to_timestamp to_unix_timestamp
		min_timeuuid max_timeuuid map_keys map_values collection_avg collection_sum collection_min collection_count mask_default mask_hash mask_null
		blob_as_decimal blob_as_duration blob_as_varint blob_as_time text_as_blob`),
	strings.Fields("int tinyint bigint float double decimal varint text date timestamp"),
}

var word = regexp.MustCompile(`'[^']*'|[\w.]+|[<>!]?=|\S`)

// swap reads edits as pairs of a place and a choice, and puts another word of the same kind in each place.
// Most changes to single bytes would not get past the parser.
func swap(text string, edits []byte) string {
	for ; len(edits) >= 2; edits = edits[2:] {
		places := word.FindAllStringIndex(text, -1)
		if len(places) == 0 {
			break
		}
		place := places[int(edits[0])%len(places)]
		if i := slices.IndexFunc(kinds, func(kind []string) bool { return slices.Contains(kind, text[place[0]:place[1]]) }); i >= 0 {
			text = text[:place[0]] + kinds[i][int(edits[1])%len(kinds[i])] + text[place[1]:]
		}
	}
	return text
}

// FuzzStatement checks that no statement about rows meets with a fault of the server.
func FuzzStatement(f *testing.F) {
	session := open(f, sibyltest.Start(f).Addr(), 1, readFile(f, "testdata/schema.cql"))
	lines := slices.Collect(strings.Lines(readFile(f, "testdata/statements.cql")))
	for i, line := range lines {
		mustRun(f, session, line)
		f.Add(uint8(i), []byte{0, 0, 0, 0}, "")
	}
	f.Fuzz(func(t *testing.T, choice uint8, edits []byte, extra string) {
		text := swap(lines[int(choice)%len(lines)], edits[:min(len(edits), 16)])
		// A byte that is left over says where the extra text goes.
		if len(edits)%2 == 1 {
			at := int(edits[len(edits)-1]) % len(text)
			text = text[:at] + extra + text[at:]
		}
		switch tree, _ := syntax.Parse(text); tree.(type) {
		case *syntax.Select, *syntax.Insert, *syntax.Update, *syntax.Delete, *syntax.Batch, *syntax.Describe:
		default:
			return
		}
		// The driver cannot read every type that a selector can have.
		if result, err := session.Run(client.Request{Text: text}); err == nil && result.Faulted() {
			t.Fatal(text, result)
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
