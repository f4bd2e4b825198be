package limits_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/sibyltest"
	"github.com/sibyldb/sibyl/test/internal/client"
)

// Each of these would take many gigabytes if it were carried out.
func TestSmallRequestsThatStandForVastOnes(t *testing.T) {
	types := "CREATE TYPE u0 (" + strings.Repeat("f", 60000) + " int); CREATE TYPE wide (" + series(5000, "f# int", ",") + ");"
	for i := range 14 {
		types += fmt.Sprintf("CREATE TYPE u%d (a frozen<u%d>, b frozen<u%[2]d>);", i+1, i)
	}
	session := open(t, sibyltest.Start(t, withAmpleMemory).Addr(), 1, tables+types+`
		CREATE TABLE doubled (k int PRIMARY KEY, v frozen<u14>);
		CREATE TABLE typed (k int PRIMARY KEY, w frozen<wide>, l list<frozen<wide>>, named frozen<list<frozen<u0>>>);
		CREATE TABLE many (k int, c int, `+series(5000, "v# int", ",")+`, PRIMARY KEY (k, c));`)
	mustRun(t, session, "INSERT INTO t (k, c, b) VALUES (1, 1, ?)", filled(1<<20))
	mustRun(t, session, "INSERT INTO typed (k, named) VALUES (1, ?)", cql.ListOf(cql.Blob).Join(slices.Repeat([][]byte{{}}, 100_000)))
	fifty := "(" + numbers(50) + ")"
	for name, test := range map[string]struct {
		request
		phrase string
	}{
		"a doubling type":        {plain("SELECT v FROM doubled"), "too complex"},
		"that type as an answer": {plain("DELETE FROM doubled WHERE k = 1 IF EXISTS"), "too complex"},
		"a type many times":      {plain("SELECT %s FROM typed", series(100_000, "w", ",")), "too complex"},
		"fields left out":        {plain("UPDATE typed SET l = [%s] WHERE k = 1", series(100_000, "{f0: 1}", ",")), "too complex"},
		"long constants":         {plain("SELECT %s FROM t", series(50_000, "mask_default((vector<int, 30000>)null)", ",")), "too complex"},
		"fields left out of JSON": {
			plain(`INSERT INTO typed JSON '{"k": 1, "l": [%s]}'`, series(200_000, "{}", ",")), "larger than 64 MiB",
		},
		"names in JSON":        {plain("SELECT JSON named FROM typed"), "larger than 64 MiB"},
		"a value many times":   {plain("SELECT %s FROM t", series(20_000, "[b]", ",")), "larger than 255 MiB"},
		"an aggregate as many": {plain("SELECT %s FROM t", series(20_000, "max(b)", ",")), "larger than 255 MiB"},
		"a batch of products": {
			plain("BEGIN BATCH %s APPLY BATCH", series(1000, "DELETE FROM cube WHERE k = 1 AND a IN "+fifty+" AND b IN "+fifty+" AND c IN "+fifty, " ")),
			"more than 64 MiB",
		},
		"a batch of wide JSON": {plain("BEGIN BATCH %s APPLY BATCH", series(50_000, `INSERT INTO many JSON '{"k":1,"c":1}'`, " ")), "too complex"},
		"unset values for many rows": {
			bound("UPDATE many SET "+series(5000, "v# = ?", ",")+" WHERE k = 1 AND c IN ("+numbers(50_000)+")", slices.Repeat([][]byte{cql.Unset}, 5000)...),
			"more than 64 MiB",
		},
	} {
		t.Run(name, func(t *testing.T) { mustRefuse(t, session, test.request, test.phrase) })
	}
}

// Each of these would take minutes if its cost were the product of its two sizes.
func TestLongAndWideRequestsAreServed(t *testing.T) {
	const n = 50_000
	session := open(t, sibyltest.Start(t).Addr(), 1, tables)
	count := func(query string, values ...[]byte) int64 {
		t.Helper()
		return cql.DecodeInt(mustRun(t, session, query, values...).Rows[0][0])
	}
	mustRun(t, session, "UPDATE t SET s = s + [1], d = 1.5, f = [true] WHERE k = 1 AND c IN ("+numbers(n)+")")
	mustRun(t, session, "INSERT INTO t (k, c, d) VALUES (2, 0, ?)", append(make([]byte, 4), filled(60_000)...))
	if got := count("SELECT collection_count(s) FROM t WHERE k = 1 LIMIT 1"); got != n {
		t.Errorf("the static list has %d elements", got)
	}
	mustRun(t, session, "DELETE s FROM t WHERE k = 1")
	if got := count("SELECT count(*) FROM t WHERE k = 1 AND d < ? ALLOW FILTERING", append(make([]byte, 4), filled(60_000)...)); got != n {
		t.Errorf("%d rows are below a long decimal", got)
	}
	long := cql.ListOf(cql.Boolean).Join(slices.Repeat([][]byte{{0}}, 10*n))
	if got := count("SELECT count(*) FROM t WHERE k = 1 AND f > ? ALLOW FILTERING", long); got != n {
		t.Errorf("%d rows are above a long list", got)
	}
	if count("UPDATE t SET v = 1 WHERE k = 2 AND c = 0 IF d IN ("+numbers(n)+")") != 0 {
		t.Error("a long decimal is among short ones")
	}
	mustRun(t, session, "UPDATE t SET m = {"+series(n, "#: #", ",")+"} WHERE k = 3 AND c = 0")
	if row := mustRun(t, session, "SELECT "+series(n, "m[#]", ",")+" FROM t WHERE k = 3").Rows[0]; cql.DecodeInt(row[n-1]) != n-1 {
		t.Errorf("the last entry of a long map is %x", row[n-1])
	}
	if count("BEGIN BATCH UPDATE t SET v = 1 WHERE k = 1 AND c = 0 IF v = null "+series(n/2, "UPDATE t SET l = l - [1] WHERE k = 1 AND c = #", " ")+" APPLY BATCH") == 0 {
		t.Error("a wide conditional batch was not applied")
	}
}

// A row can grow, by small writes, past what one message between nodes carries. It must still reach a new node, and a view.
func TestRowThatOutgrowsAMessage(t *testing.T) {
	if !*large {
		t.Skip("needs -large")
	}
	const entries = 7
	cluster := sibyltest.StartCluster(t, 1, func(c *sibyl.Config) { c.ReadTimeout, c.WriteTimeout = time.Minute, time.Minute })
	first := connect(t, cluster.Node(0))
	exec := func(text string, values ...any) {
		t.Helper()
		if err := first.Query(text, values...).Exec(); err != nil {
			t.Fatal(text, err)
		}
	}
	exec("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 2}")
	exec("CREATE TABLE ks.t (k int PRIMARY KEY, v int, m map<int, blob>)")
	for i := range entries {
		exec("UPDATE ks.t SET m[?] = ? WHERE k = 1", i, filled(14<<20))
	}
	second := connect(t, cluster.AddNode())
	await := func(query string) {
		t.Helper()
		var count int
		var failure error
		if client.Await(5*time.Minute, func() (bool, error) {
			failure = second.Query(query).Scan(&count)
			return count == entries, nil
		}) != nil {
			t.Fatalf("%s gave %d, %v", query, count, failure)
		}
	}
	await("SELECT collection_count(m) FROM ks.t WHERE k = 1")
	exec("CREATE MATERIALIZED VIEW ks.by_v AS SELECT * FROM ks.t WHERE v IS NOT NULL AND k IS NOT NULL PRIMARY KEY (v, k)")
	exec("UPDATE ks.t SET v = 1 WHERE k = 1")
	await("SELECT collection_count(m) FROM ks.by_v WHERE v = 1")
	if err := first.Query("SELECT k FROM ks.t WHERE k = 1").Consistency(gocql.All).Exec(); !strings.Contains(fmt.Sprint(err), "too large to send") {
		t.Errorf("a read from both nodes gave %v", err)
	}
}

// connect returns a session that asks just one node, at ONE.
func connect(t *testing.T, node *sibyltest.Node) *gocql.Session {
	t.Helper()
	config := gocql.NewCluster(node.Addr())
	config.HostFilter, config.Consistency, config.Timeout = gocql.WhiteListHostFilter(node.Host()), gocql.One, time.Minute
	session, err := config.CreateSession()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)
	return session
}
