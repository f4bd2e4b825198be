package limits_test

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sibyldb/sibyl"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/sibyltest"
	"github.com/sibyldb/sibyl/test/internal/client"
)

var large = flag.Bool("large", false, "also run the checks that need gigabytes of memory")

// withAmpleMemory lets the limits that follow from memory reach their most.
func withAmpleMemory(c *sibyl.Config) { c.Memory = 8 << 30 }

const tables = `
	CREATE TABLE t (k int, c int, s list<int> STATIC, v int, b blob, x text, n varint, d decimal, l list<int>,
		f frozen<list<boolean>>, m map<int, int>, PRIMARY KEY (k, c));
	CREATE TABLE keyed (k blob, c blob, tags set<int>, indexed blob, PRIMARY KEY (k, c));
	CREATE INDEX ON keyed (tags);
	CREATE INDEX ON keyed (indexed);
	CREATE TABLE cube (k int, a int, b int, c int, v int, PRIMARY KEY (k, a, b, c));
	CREATE TABLE pages (k int PRIMARY KEY, x text);
	CREATE CUSTOM INDEX ON pages (x) USING 'org.apache.cassandra.index.sasi.SASIIndex'
		WITH OPTIONS = {'analyzer_class': 'org.apache.cassandra.index.sasi.analyzer.StandardAnalyzer'};`

// series joins n copies of a pattern, in each of which # stands for its number.
func series(n int, pattern, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(pattern, "#", strconv.Itoa(i))
	}
	return strings.Join(items, separator)
}

func numbers(n int) string { return series(n, "#", ",") }

func nest(n int, open, core, end string) string {
	return strings.Repeat(open, n) + core + strings.Repeat(end, n)
}

func filled(size int) []byte { return bytes.Repeat([]byte{7}, size) }

type request struct {
	text   string
	values [][]byte
}

func plain(format string, args ...any) request { return request{text: fmt.Sprintf(format, args...)} }

func bound(text string, values ...[]byte) request { return request{text, values} }

func mustRefuse(t *testing.T, session *client.Session, r request, phrase string) {
	t.Helper()
	if result := run(t, session, r.text, r.values...); result.Faulted() || !strings.Contains(result.Message, phrase) {
		t.Errorf("got %s %.300s, want a refusal with %q", result.Class, result.Message, phrase)
	}
}

func TestEachLimitFromBothSides(t *testing.T) {
	session := open(t, sibyltest.Start(t, withAmpleMemory).Addr(), 1, tables)
	mustRun(t, session, "INSERT INTO t (k, c, b) VALUES (1, 1, ?)", filled(1<<20))
	mustRun(t, session, "INSERT INTO t (k, c, l) VALUES (2, 1, ["+numbers(1<<14-1)+"])")
	for _, test := range []struct {
		name    string
		limit   int
		phrase  string
		request func(n int) request
	}{
		{"tokens", 1 << 20, "more than 1048576 words", func(n int) request { return plain("SELECT k FROM pages%s", strings.Repeat(";", n-4)) }},
		{"markers", 65535, "Too many markers", func(n int) request {
			return bound("SELECT k FROM pages WHERE k IN ("+series(n, "?", ",")+")", slices.Repeat([][]byte{filled(4)}, n)...)
		}},
		{"relations", 1024, "at most 1024 relations", func(n int) request {
			return plain("SELECT k FROM t WHERE %s ALLOW FILTERING", series(n, "m CONTAINS #", " AND "))
		}},
		{"conditions", 1024, "at most 1024 conditions", func(n int) request {
			return plain("UPDATE t SET v = 1 WHERE k = 0 AND c = 0 IF %s", series(n, "m[#] = 1", " AND "))
		}},
		{"nested expressions", 500, "nested more than 500", func(n int) request { return plain("SELECT %s FROM pages", nest(n-1, "(", "k", ")")) }},
		{"nested to_json", 8, "nested more than 8", func(n int) request { return plain("SELECT %s FROM pages", nest(n, "to_json(", "k", ")")) }},
		{"nested types", 100, "nested 100 deep", func(n int) request {
			return plain("CREATE TABLE deep%d (k int PRIMARY KEY, v %s)", n, nest(n-1, "tuple<", "int", ">"))
		}},
		{"parts of a type", 65536, "limit is 65536 parts", func(n int) request {
			return plain("CREATE TABLE broad%d (k int PRIMARY KEY, v tuple<%s>)", n, series(n-1, "int", ","))
		}},
		{"columns", 16384, "at most 16384 columns", func(n int) request {
			return plain("CREATE TABLE wide%d (k int PRIMARY KEY, %s)", n, series(n-1, "c# int", ","))
		}},
		{"fields", 16384, "at most 16384 columns or fields", func(n int) request { return plain("CREATE TYPE wide%d (%s)", n, series(n, "f# int", ",")) }},
		{"key columns", 1024, "at most 1024 columns", func(n int) request {
			return plain("CREATE TABLE long%d (%s, PRIMARY KEY (%s))", n, series(n, "c# int", ","), series(n, "c#", ","))
		}},
		{"keyspace name", 48, "48", func(n int) request {
			return plain("CREATE KEYSPACE %s WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}", strings.Repeat("k", n))
		}},
		{"table name", 222, "222", func(n int) request { return plain("CREATE TABLE %s (k int PRIMARY KEY)", strings.Repeat("t", n)) }},
		{"column name", 65535, "name is too long", func(n int) request { return plain("ALTER TABLE cube ADD %s int", strings.Repeat("c", n)) }},
		{"partition key", 65535, "Key length of 65536", func(n int) request { return bound("INSERT INTO keyed (k, c) VALUES (?, 0x)", filled(n)) }},
		{"clustering key", 65535, "Key length of 65536", func(n int) request { return bound("INSERT INTO keyed (k, c) VALUES (0x01, ?)", filled(n)) }},
		{"indexed value", 65535, "Cannot index value", func(n int) request {
			return bound("INSERT INTO keyed (k, c, indexed) VALUES (0x01, 0x, ?)", filled(n))
		}},
		{"varint", 65535, "64 KiB or more", func(n int) request { return bound("INSERT INTO t (k, c, n) VALUES (0, 0, ?)", filled(n)) }},
		{"decimal", 65535, "64 KiB or more", func(n int) request { return bound("INSERT INTO t (k, c, d) VALUES (0, 0, ?)", filled(n)) }},
		{"computed varint", 65535, "numbers larger than 65535", func(n int) request {
			return bound("INSERT INTO t (k, c, n) VALUES (0, 0, (varint)? * (varint)256)", filled(n-1))
		}},
		{"digits for log", 500, "more than 500 digits", func(n int) request {
			return plain("INSERT INTO t (k, c, d) VALUES (0, 0, log((decimal)1.%s))", strings.Repeat("1", n-1))
		}},
		{"zeros written out", 100000, "exponent is out of range", func(n int) request {
			return plain("INSERT INTO t (k, c, d) VALUES (0, 0, round((decimal)1e%d))", n)
		}},
		{"TTL", 20 * 365 * 86400, "ttl is too large", func(n int) request { return plain("INSERT INTO t (k, c) VALUES (0, 0) USING TTL %d", n) }},
		{"elements", 1 << 20, "at most 1048576 elements", func(n int) request {
			return bound("INSERT INTO t (k, c, f) VALUES (3, 0, ?)", cql.ListOf(cql.Boolean).Join(slices.Repeat([][]byte{{1}}, n)))
		}},
		{"elements in JSON", 1 << 20, "at most 1048576 elements", func(n int) request {
			return bound("INSERT INTO t (k, c, f) VALUES (3, 1, from_json(?))", []byte("["+strings.Repeat("true,", n-1)+"true]"))
		}},
		{"words of a pattern", 1024, "the limit is 1024", func(n int) request { return plain("SELECT k FROM pages WHERE x LIKE '%s'", series(n, "w#", " ")) }},
		{"partition keys", 1 << 17, "multiply out to 131073", func(n int) request { return plain("SELECT k FROM pages WHERE k IN (%s)", numbers(n)) }},
		{"clustering keys", 512, "multiply out to 131328", func(n int) request {
			return plain("SELECT k FROM cube WHERE k = 0 AND a IN (%s) AND b IN (%s)", numbers(256), numbers(n))
		}},
		{"their product", 1024, "multiply out to 1049600", func(n int) request {
			return plain("SELECT k FROM cube WHERE k IN (%s) AND a IN (%s)", numbers(1024), numbers(n))
		}},
		{"changes to a list", 256, "more than 4194304 elements", func(n int) request {
			return plain("UPDATE t SET %s WHERE k = 2 AND c = 1", series(n, "l[#] = 0", ","))
		}},
		{"MiB written", 63, "more than 64 MiB", func(n int) request {
			return bound("UPDATE t SET b = ? WHERE k = 4 AND c IN ("+numbers(n)+")", filled(1<<20))
		}},
		{"MiB of keys in an index", 63, "to indexes and views", func(n int) request {
			return bound("UPDATE keyed SET tags = {"+numbers(32*n)+"} WHERE k = ? AND c = 0x", filled(32<<10))
		}},
		{"MiB computed", 31, "larger than 64 MiB", func(n int) request {
			return plain("SELECT mask_hash(to_json([%s])) FROM t WHERE k = 1", series(n, "b", ","))
		}},
		{"MiB in a result", 254, "larger than 255 MiB", func(n int) request { return plain("SELECT %s FROM t WHERE k = 1", series(n, "b", ",")) }},
	} {
		t.Run(test.name, func(t *testing.T) {
			mustRefuse(t, session, test.request(test.limit+1), test.phrase)
			if test.name == "MiB in a result" && !*large {
				return
			}
			within := test.request(test.limit)
			mustRun(t, session, within.text, within.values...)
		})
	}
}

func TestLargePageEndsEarly(t *testing.T) {
	session := open(t, sibyltest.Start(t, withAmpleMemory).Addr(), 1, "CREATE TABLE t (k int PRIMARY KEY, b blob)")
	mustRun(t, session, "UPDATE t SET b = ? WHERE k IN ("+numbers(9)+")", filled(1<<20))
	result, err := session.Run(client.Request{Text: "SELECT " + series(8, "b", ",") + " FROM t", PageSize: 5000})
	if err != nil || result.LargestPage != 8 || len(result.Rows) != 9 {
		t.Errorf("a page of rows of 8 MiB did not end at 64 MiB: %v", err)
	}
}
