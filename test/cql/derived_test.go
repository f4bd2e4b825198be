package cql_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sibyldb/sibyl/sibyltest"
	"github.com/sibyldb/sibyl/test/internal/client"
)

var derivedSeeds = flag.Uint64("seeds", 1, "number of random histories for each test of indexes and views")

// twins is a table t with indexes and views, and a table twin with the same rows and neither.
type twins struct {
	*testing.T
	random  *rand.Rand
	session *client.Session
	nodes   int
	writes  int
	// withRows counts the queries that found something.
	withRows int
}

const twinColumns = "(p int, q int, c int, d text, s int STATIC, n int, v text, tags set<text>, m map<int, text>, PRIMARY KEY ((p, q), c, d))" +
	" WITH CLUSTERING ORDER BY (c DESC, d ASC)"

// indexTargets has the targets for each class of index.
var indexTargets = map[string][]string{
	"legacy_local_table": {"q", "c", "d", "s", "n", "v", "tags", "keys(m)", "values(m)", "entries(m)"},
	"sai":                {"q", "c", "d", "s", "n", "v", "tags", "keys(m)", "values(m)", "entries(m)"},
	sasiClass:            {"c", "d", "s", "n", "v"},
}

const sasiClass = "org.apache.cassandra.index.sasi.SASIIndex"

// twinViews have a key of width columns, which they select first.
var twinViews = []struct {
	name, columns, key, filter string
	width                      int
}{
	{"by_v", "v, p, q, c, d, n, tags", "v, p, q, c, d", "", 5},
	{"by_n", "p, n, q, c, d, m", "p, n, q, c, d", " AND c > 0", 5},
	{"by_d", "d, c, p, q, n", "(d, c), p, q", " AND q IN (0, 2)", 4},
}

// texts has values that agree in more than an index keeps of a term.
var texts = func() []string {
	long := strings.Repeat("ab", 300)
	return []string{"", "a", "ab", "b", "bab", long[:509], long[:510], long[:511], long[:512], long, long + "a", long + "b"}
}()

func eachLayout(t *testing.T, run func(*twins)) {
	for _, nodes := range []int{1, 4} {
		t.Run(fmt.Sprint(nodes, "nodes"), func(t *testing.T) {
			t.Parallel()
			address := sibyltest.StartCluster(t, nodes).Node(0).Addr()
			for seed := range *derivedSeeds {
				t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
					session, err := client.OpenReplicated(address, min(nodes, 2))
					if err != nil {
						t.Fatal(err)
					}
					w := &twins{T: t, random: rand.New(rand.NewPCG(seed, uint64(nodes))), session: session, nodes: nodes}
					w.write("CREATE TABLE $t " + twinColumns)
					run(w)
					if err := session.Close(); err != nil {
						t.Error(err)
					}
				})
			}
		})
	}
}

func TestIndexesEqualFiltering(t *testing.T) {
	const rounds, queries = 3, 30
	eachLayout(t, func(w *twins) {
		for _, classes := range [][]string{{"legacy_local_table"}, {"sai"}, {sasiClass, "local", "legacy_local_table"}} {
			w.changeRows(40)
			names := w.createIndexes(classes)
			for range rounds {
				w.changeRows(25)
				for range queries {
					w.compare(w.query(), w.pick(1, 1, 2, 3, 7, 0))
				}
				w.age()
			}
			for _, name := range names {
				w.run("DROP INDEX "+name, 0)
			}
		}
		if w.withRows < rounds*queries {
			w.Errorf("only %d queries found rows", w.withRows)
		}
	})
}

// TestWideRangesEqualFiltering has more entries in a range than a search will read, and matches both dense and rare.
func TestWideRangesEqualFiltering(t *testing.T) {
	const partitions, rows = 300, 10
	eachLayout(t, func(w *twins) {
		for _, column := range []string{"n", "s", "c", "q"} {
			w.run("CREATE INDEX ON t ("+column+") USING 'sai'", 0)
		}
		w.run("CREATE CUSTOM INDEX ON t (v) USING '"+sasiClass+"' WITH OPTIONS = {'mode': 'CONTAINS'}", 0)
		w.awaitBuilds()
		for p := range partitions {
			var batch strings.Builder
			// One partition is wider than a search reads of the base.
			for c := range rows + 700*max(1-p, 0) {
				fmt.Fprintf(&batch, "INSERT INTO $t (p, q, c, d, s, n, v) VALUES (%d, %[1]d, %d, '', %d, %d, '%s') ",
					p, c, w.random.IntN(1000), w.random.IntN(1000), []string{"hay", "a needle"}[w.random.IntN(100)/99])
			}
			w.write("BEGIN UNLOGGED BATCH " + batch.String() + "APPLY BATCH")
		}
		for _, change := range []string{"", "DELETE FROM $t WHERE p = 0 AND q = 0 AND c > 20 AND c < 690"} {
			if change != "" {
				w.write(change)
			}
			for _, where := range []string{"n >= 0", "n > 300 AND n < 900", "s > 100", "c >= 2 AND n < 500", "q > 5 AND s < 900", "p = 0 AND q = 0 AND n > 100"} {
				w.compare("SELECT * FROM $t WHERE "+where, 100)
				w.compare("SELECT * FROM $t WHERE "+where+" LIMIT 40", w.pick(1, 2, 3))
				w.compare("SELECT count(*), sum(n) FROM $t WHERE "+where, 0)
			}
			w.compare("SELECT * FROM $t WHERE n > 0 PER PARTITION LIMIT 1", 7)
			found, want := w.run("SELECT * FROM t WHERE v LIKE '%need%'", 2), w.run("SELECT * FROM twin WHERE v = 'a needle' ALLOW FILTERING", 0)
			if !found.Equal(want) || len(want.Rows) == 0 {
				w.Fatalf("LIKE gives\n%sbut filtering gives\n%s", found, want)
			}
		}
	})
}

func TestViewsEqualTheirBase(t *testing.T) {
	eachLayout(t, func(w *twins) {
		for round := range 10 {
			if round < len(twinViews) {
				v := twinViews[round]
				present := strings.ReplaceAll(strings.NewReplacer("(", "", ")", "").Replace(v.key), ",", " IS NOT NULL AND") + " IS NOT NULL"
				w.run(fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS SELECT %s FROM t WHERE %s%s PRIMARY KEY (%s)", v.name, v.columns, present, v.filter, v.key), 0)
				w.awaitBuilds()
			}
			w.changeRows(40)
			w.age()
			for _, v := range twinViews[:min(round+1, len(twinViews))] {
				last := v.columns[strings.LastIndex(v.columns, " "):]
				selection := fmt.Sprintf("SELECT %s, writetime(%s), ttl(%[2]s) FROM ", v.columns, last)
				want := w.run(selection+"twin"+strings.Replace(v.filter, "AND", "WHERE", 1)+" ALLOW FILTERING", 0)
				w.compareView(selection+v.name, want, v.width)
			}
		}
		if w.withRows < 10 {
			w.Errorf("only %d views had rows", w.withRows)
		}
	})
}

// compareView compares, in any order, with those wanted rows that have no null in the view's key.
func (w *twins) compareView(query string, want *client.Result, width int) {
	sorted := func(result *client.Result) *client.Result {
		slices.SortFunc(result.Rows, func(a, b [][]byte) int { return slices.CompareFunc(a, b, bytes.Compare) })
		return result
	}
	want.Rows = slices.DeleteFunc(sorted(want).Rows, func(row [][]byte) bool {
		return slices.ContainsFunc(row[:width], func(value []byte) bool { return value == nil })
	})
	w.withRows += min(len(want.Rows), 1)
	var got *client.Result
	pageSize := w.pick(1, 3, 0)
	err := client.Await(maxViewLag, func() (bool, error) {
		got = sorted(w.run(query, pageSize))
		return got.Equal(want) || w.nodes == 1, nil
	})
	if errors.Is(err, client.ErrTimedOut) || !got.Equal(want) {
		w.Fatalf("%s gives\n%sbut its base has\n%s", query, got, want)
	}
}

func (w *twins) run(text string, pageSize int) *client.Result {
	w.Helper()
	result, err := w.session.Run(client.Request{Text: text, PageSize: pageSize})
	if err != nil || result.Refused() {
		w.Fatalf("%s: %v %s", text, err, result)
	}
	return result
}

// write runs a statement on both tables, which it calls $t.
func (w *twins) write(text string) {
	w.run(strings.ReplaceAll(text, "$t", "t"), 0)
	w.run(strings.ReplaceAll(text, "$t", "twin"), 0)
}

func (w *twins) compare(query string, pageSize int) {
	query += " ALLOW FILTERING"
	got, want := w.run(strings.ReplaceAll(query, "$t", "t"), pageSize), w.run(strings.ReplaceAll(query, "$t", "twin"), 0)
	if !got.Equal(want) {
		w.Fatalf("%s in pages of %d gives\n%sbut without indexes\n%s", query, pageSize, got, want)
	}
	w.withRows += min(len(want.Rows), 1)
}

func (w *twins) awaitBuilds() {
	if err := w.session.AwaitBuilds(); err != nil {
		w.Fatal(err)
	}
}

// createIndexes makes most of the indexes of some classes. The class "local" is ScyllaDB's form.
func (w *twins) createIndexes(classes []string) (names []string) {
	for _, class := range classes {
		targets, form := indexTargets[class], "(%s) USING '"+class+"'"
		if class == "local" {
			targets, form = []string{"d", "n", "v", "tags"}, "((p, q), %s)"
		}
		for _, target := range targets {
			if w.random.IntN(len(classes)+3) < 3 {
				names = append(names, fmt.Sprint("i", len(names)))
				w.run(fmt.Sprintf("CREATE INDEX %s ON t "+form, names[len(names)-1], target), 0)
			}
		}
	}
	w.awaitBuilds()
	return names
}

// age may let cells expire, and may have every node sweep and compact.
func (w *twins) age() {
	w.session.Advance(time.Duration(w.pick(0, 600)) * time.Second)
	for range w.nodes * w.pick(0, 1) {
		w.run("CALL compact()", 0)
	}
}
