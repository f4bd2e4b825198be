package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/advisor/input"
	"github.com/sibyldb/sibyl/internal/client"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/sibyltest"
)

// bulkKeyspace is a keyspace of a test's own.
type bulkKeyspace struct {
	t             *testing.T
	address, name string
	session       *gocql.Session
}

func newBulkKeyspace(t *testing.T, address string, copies int, script string) *bulkKeyspace {
	t.Helper()
	k := &bulkKeyspace{t: t, address: address, name: fmt.Sprint("bulk_", time.Now().UnixNano())}
	connector, err := client.New(client.Config{})
	if err != nil {
		t.Fatal(err)
	}
	open := func(keyspace string) *gocql.Session {
		session, err := connector.Node(context.WithoutCancel(t.Context()), address, func(c *gocql.ClusterConfig) { c.Keyspace, c.Consistency = keyspace, gocql.All })
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(session.Close)
		return session
	}
	k.session = open("")
	k.exec(fmt.Sprintf("CREATE KEYSPACE %s WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}", k.name, copies))
	k.session = open(k.name)
	if address == os.Getenv("SIBYL_TEST_CASSANDRA") {
		t.Cleanup(func() { k.exec("DROP KEYSPACE " + k.name) })
	}
	k.exec(script)
	return k
}

func (k *bulkKeyspace) exec(script string) {
	k.t.Helper()
	for _, span := range syntax.Split(script) {
		statement := script[span.Start:span.End]
		if err := k.session.Query(client.Unprepared(statement)).Exec(); err != nil {
			k.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// rows gives a query's rows, sorted, with each value as show gives it.
func (k *bulkKeyspace) rows(query string, show func(cql.Column, []byte) string) (rows []string) {
	k.t.Helper()
	page := k.session.Query(client.Unprepared(query)).PageSize(0).Iter()
	columns, err := client.Columns(page.Columns())
	for values := range client.Rows(page) {
		var row []string
		for i, value := range values {
			row = append(row, show(columns[i], value))
		}
		rows = append(rows, strings.Join(row, " "))
	}
	if err := errors.Join(err, page.Close()); err != nil {
		k.t.Fatalf("%s: %v", query, err)
	}
	slices.Sort(rows)
	return rows
}

func (k *bulkKeyspace) want(query string, want ...string) {
	k.t.Helper()
	if got := k.rows(query, func(c cql.Column, value []byte) string { return c.Type.Format(value) }); !slices.Equal(got, want) {
		k.t.Errorf("%s gives %q, want %q", query, got, want)
	}
}

// run runs a command on a table, and wants an exit status.
func (k *bulkKeyspace) run(status int, command, table string, flags ...string) (stdout, stderr string) {
	k.t.Helper()
	if command == "load" {
		flags = append([]string{"-logDir", k.t.TempDir()}, flags...)
	}
	var out, errs bytes.Buffer
	if got := Run(append([]string{command, "-h", k.address, "-k", k.name, "-t", table}, flags...), &out, &errs); got != status {
		k.t.Fatalf("%s %s %q ended with %d, want %d:\n%s", command, table, flags, got, status, &errs)
	}
	return out.String(), errs.String()
}

func readBulkFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeBulkFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// exactly shows a value's bytes. A TTL counts down, so it is rounded.
func exactly(c cql.Column, value []byte) string {
	if value == nil {
		return ""
	}
	if !strings.HasPrefix(c.Name, "ttl(") {
		return fmt.Sprintf("%s=%x", c.Name, value)
	}
	ttls := [][]byte{value}
	if !c.Type.IsNative() {
		ttls, _ = c.Type.Split(value)
	}
	text := c.Name
	for _, ttl := range ttls {
		text += fmt.Sprint(",", (cql.DecodeInt(ttl)+5000)/10000)
	}
	return text
}

// With SIBYL_TEST_CASSANDRA=host:port, the data starts and ends in Cassandra.
func TestBulkRoundTrip(t *testing.T) {
	sibyl := sibyltest.Start(t).Addr()
	other := cmp.Or(os.Getenv("SIBYL_TEST_CASSANDRA"), sibyl)
	schema := readBulkFile(t, "testdata/bulk/schema.cql")
	source := newBulkKeyspace(t, other, 1, schema+readBulkFile(t, "testdata/bulk/rows.cql"))
	stamps := "k, c"
	for _, name := range source.rows("SELECT column_name, kind FROM system_schema.columns WHERE keyspace_name = '"+source.name+"' AND table_name = 'every'",
		func(_ cql.Column, value []byte) string { return string(value) }) {
		if name, ok := strings.CutSuffix(strings.Replace(name, " static", " regular", 1), " regular"); ok {
			stamps += fmt.Sprintf(", writetime(%s), ttl(%[1]s)", cql.QuoteName(name))
		}
	}
	for _, test := range []struct {
		format     string
		keepStamps bool
	}{{"csv", true}, {"json", true}, {"csv", false}} {
		queries := []string{"SELECT * FROM every", "SELECT * FROM tally", "SELECT * FROM keys"}
		if test.keepStamps {
			queries = append(queries, "SELECT "+stamps+" FROM every")
		}
		from := source
		for _, address := range []string{sibyl, other} {
			to := newBulkKeyspace(t, address, 1, schema)
			for _, table := range []string{"every", "tally", "keys"} {
				folder, keep := filepath.Join(t.TempDir(), table), fmt.Sprint(test.keepStamps)
				from.run(0, "unload", table, "-c", test.format, "-url", folder, "-timestamp", keep, "-ttl", keep)
				to.run(0, "load", table, "-c", test.format, "-url", folder)
				if table == "every" {
					// A second load must not double a list.
					to.run(0, "load", table, "-c", test.format, "-url", folder)
				}
			}
			for _, query := range queries {
				if got, want := to.rows(query, exactly), source.rows(query, exactly); len(want) < 2 || !slices.Equal(got, want) {
					t.Errorf("%+v, into %s: %.30s gives\n%s\nwant\n%s", test, address, query, strings.Join(got, "\n"), strings.Join(want, "\n"))
				}
			}
			from = to
		}
	}
}

func TestBulkRowsEndWithTheirData(t *testing.T) {
	server := sibyltest.Start(t)
	k := newBulkKeyspace(t, server.Addr(), 1, "CREATE TABLE t (k int PRIMARY KEY, a int, b int)")
	k.run(0, "load", "t", "-url", writeBulkFile(t, "a.csv", "k,a,ttl(a),b,ttl(b)\n1,1,100,1,200\n2,2,100,2,\n3,3,100,,\n"))
	server.Advance(150 * time.Second)
	k.want("SELECT * FROM t", "1 null 1", "2 null 2")
	server.Advance(150 * time.Second)
	k.want("SELECT * FROM t", "2 null 2")
}

func TestBulkFilesAsPeopleSaveThem(t *testing.T) {
	k := newBulkKeyspace(t, sibyltest.Start(t).Addr(), 1, "CREATE TABLE t (id int PRIMARY KEY, name text, price decimal, day date)")
	const row = "1 'Zoë' 1234.50 '2024-02-01'"
	const header = "id,name,price,day\n"
	var utf16 strings.Builder
	for _, c := range "\ufeff" + header + "1,Zoë,1234.50,2024-02-01" {
		utf16.Write([]byte{byte(c), byte(c >> 8)})
	}
	for _, test := range []struct {
		text string
		// Without flags the file is refused with a message that has the first of them.
		flags []string
	}{
		{"\ufeffID,Name,price,day,\r\n\r\n,,,,\r\n1,Zoë,1234.50,2024-02-01,\r\n", nil},
		{"id,name,price,day\r1,old,1,2000-01-01\r1.0,\"Zoë\", 1234.50 ,2024-02-01", nil},
		{utf16.String(), nil},
		{"sep=;\nid;name;price;day\n1;Zoë;1234.50;2024-02-01\n", nil},
		{"id\tname\tprice\tday\n1\tZoë\t1234.50\t2024-02-01\n", []string{"-delim", `\t`}},
		{header + "1,Zo\xeb,1234.50,2024-02-01\n", []string{"-encoding", "windows-1252"}},
		{header + "1,Zoë,\"1.234,50\",2024-02-01\n", []string{"-locale", "de_DE"}},
		{header + "1,Zoë,1234.50,01/02/2024\n", []string{"--codec.date", "dd/MM/yyyy"}},
		{"Price list\n" + header + "1,Zoë,1234.50,2024-02-01\n", []string{"-skipLines", "1"}},
		{"1,2024-02-01,Zoë,1234.50\n", []string{"-header", "false"}},
		{"1,x,Zoë,1234.50,2024-02-01\n", []string{"-header", "false", "-m", "0=id, 2=name, 3=price, 4=day"}},
		{"id,Full name,price,day\n1,Zoë,1234.50,2024-02-01\n", []string{"-m", `* = *, "Full name" = name`}},
		{"id,note,name,price,day\n1,x,Zoë,1234.50,2024-02-01\n", []string{"--schema.allowExtraFields", "true"}},
		{header + "1,Zoë,1234.50,2024-02-01\n1,NULL,NULL,NULL\n", []string{"-nullStrings", "NULL"}},
		{"id, name, price, day\n1, Zoë, 1234.50, 2024-02-01\n", []string{"--connector.csv.ignoreLeadingWhitespaces"}},
		{`{"ID": 1, "name": "Zo\u00eb", "price": 1234.50, "day": "2024-02-01"}`, []string{"-c", "json"}},
	} {
		path := writeBulkFile(t, "in.txt", test.text)
		if test.flags != nil {
			var errs bytes.Buffer
			if Run([]string{"load", "-h", k.address, "-k", k.name, "-t", "t", "-url", path, "-logDir", t.TempDir()}, &errs, &errs) == 0 ||
				!strings.Contains(errs.String(), " "+test.flags[0]) {
				t.Errorf("%q should be refused for want of %s:\n%s", test.text, test.flags[0], &errs)
			}
		}
		k.exec("DELETE FROM t WHERE id = 1")
		k.run(0, "load", "t", append(test.flags, "-url", path)...)
		k.want("SELECT id, name, price, day FROM t", row)
	}
}

func TestBulkRejectedRows(t *testing.T) {
	k := newBulkKeyspace(t, sibyltest.Start(t).Addr(), 1, "CREATE TABLE t (k text PRIMARY KEY, v int)")
	// The server refuses the empty key, and with it a batch that has good rows.
	path := writeBulkFile(t, "in.csv", "k,v\na,1\n\"two\nlines\",x\n\"\",3\nb,4,5\nc,6\n")
	logs := t.TempDir()
	k.run(statusRejected, "load", "t", "-url", path, "-logDir", logs, "-maxConcurrentQueries", "1")
	k.want("SELECT * FROM t", "'a' 1", "'c' 6")
	folders, _ := filepath.Glob(filepath.Join(logs, "LOAD_*"))
	if got, want := readBulkFile(t, filepath.Join(folders[0], "in.csv.bad")), "k,v\n\"two\nlines\",x\nb,4,5\n\"\",3\n"; got != want {
		t.Errorf("the bad rows are %q, want %q", got, want)
	}
	log := readBulkFile(t, filepath.Join(folders[0], "errors.log"))
	for _, want := range []string{`in.csv:3: v: "x" is not a number`, "in.csv:5: Key may not be empty", "in.csv:6: the row has 3 cells"} {
		if !strings.Contains(log, want) {
			t.Errorf("the log lacks %q:\n%s", want, log)
		}
	}
	if _, errs := k.run(statusTooManyRejected, "load", "t", "-url", path, "-maxErrors", "0"); !strings.Contains(errs, "-skipRecords 2 ") {
		t.Errorf("a load that stops should say where:\n%s", errs)
	}
	k.run(statusFailed, "load", "t", "-url", writeBulkFile(t, "cut.csv", "k,v\n\"d,1\n"))
	k.run(0, "load", "t", "-dryRun", "-url", writeBulkFile(t, "in.csv", "k,v\ne,1\n"))
	k.run(0, "load", "t", "--schema.nullToUnset", "false", "-url", writeBulkFile(t, "in.csv", "k,v\nc,\n"))
	k.want("SELECT * FROM t", "'a' 1", "'c' null")
}

func TestBulkLoadOfAFolderSaysWhereItStopped(t *testing.T) {
	k := newBulkKeyspace(t, sibyltest.Start(t).Addr(), 1, "CREATE TABLE t (k int PRIMARY KEY)")
	folder := t.TempDir()
	for name, text := range map[string]string{"a.csv": "k\n1\n", "b.csv": "k\nx\n2\n", "c.csv": "k\n3\n"} {
		saveFile(t, filepath.Join(folder, name), text)
	}
	if _, errs := k.run(statusTooManyRejected, "load", "t", "-url", folder, "-maxErrors", "0"); !strings.Contains(errs, "file 2 of 3") {
		t.Errorf("the files that are left are not named:\n%s", errs)
	}
	k.want("SELECT * FROM t", "1")
}

func TestBulkTSVHasTabs(t *testing.T) {
	k := newBulkKeyspace(t, sibyltest.Start(t).Addr(), 1, "CREATE TABLE t (k int PRIMARY KEY, v text)")
	const text = "k\tv\n1\ta b\n"
	k.run(0, "load", "t", "-url", writeBulkFile(t, "in.TSV", text))
	path := filepath.Join(t.TempDir(), "out.tsv")
	if k.run(0, "unload", "t", "-url", path); readBulkFile(t, path) != text {
		t.Errorf("the file has %q, want %q", readBulkFile(t, path), text)
	}
}

func TestBulkUnloadIsSafe(t *testing.T) {
	cluster := sibyltest.StartCluster(t, 2)
	k := newBulkKeyspace(t, cluster.Node(0).Addr(), 1, `CREATE TABLE t (k int, c int, "@v" text, PRIMARY KEY (k, c));
		INSERT INTO t (k, c, "@v") VALUES (-1, 1, '=1+1'); INSERT INTO t (k, c, "@v") VALUES (-1, 2, '''+1'); INSERT INTO t (k, c, "@v") VALUES (-1, 3, '''tis')`)
	path := filepath.Join(t.TempDir(), "t.csv")
	k.run(0, "unload", "t", "-url", path)
	k.run(statusFailed, "unload", "t", "-url", path, "-header", "false")
	k.run(statusFailed, "unload", "t", "-url", filepath.Dir(path))
	if got, want := readBulkFile(t, path), "k,c,'@v\n-1,1,'=1+1\n-1,2,''+1\n-1,3,'tis\n"; got != want {
		t.Errorf("the file has %q, want %q", got, want)
	}

	cluster.Node(1).Stop()
	folder := t.TempDir()
	k.run(statusFailed, "unload", "t", "-url", folder, "-maxRetries", "0")
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("a failed unload left %v", left)
	}
	piped, _ := k.run(statusFailed, "unload", "t", "-maxRetries", "0")
	k.run(statusFailed, "load", "t", "-dryRun", "-url", writeBulkFile(t, "piped.csv", piped))
}

func TestBulkCount(t *testing.T) {
	k := newBulkKeyspace(t, sibyltest.StartCluster(t, 3).Node(0).Addr(), 2, "CREATE TABLE t (a text, b int, c int, PRIMARY KEY ((a, b), c))")
	text := "a,b,c\n"
	for i := range 1000 {
		switch {
		case i < 600:
			text += fmt.Sprintf("\"ada\nl\",7,%d\n", i)
		case i < 700:
			text += fmt.Sprintf("bob,8,%d\n", i)
		default:
			text += fmt.Sprintf("small,%d,0\n", i)
		}
	}
	k.run(0, "load", "t", "-url", writeBulkFile(t, "in.csv", text))
	if got, _ := k.run(0, "count", "t"); got != "1000\n" {
		t.Errorf("the count is %q", got)
	}
	for mode, want := range map[string]int{"ranges": 1000, "hosts": 2000} {
		out, _ := k.run(0, "count", "t", "--stats.mode", mode)
		sum := 0
		for line := range strings.Lines(out) {
			words := strings.Fields(line)
			rows, _ := strconv.Atoi(words[len(words)-2])
			sum += rows
		}
		if sum != want {
			t.Errorf("the %s add up to %d, want %d:\n%s", mode, sum, want, out)
		}
	}
	out, _ := k.run(0, "count", "t", "--stats.modes", "[global, hosts, ranges, partitions]", "-partitions", "2")
	if want := "Total rows per partition:\n'ada\\nl'|7 600 60.00\n'bob'|8 100 10.00\n"; !strings.HasSuffix(out, want) {
		t.Errorf("the output should end in %q:\n%s", want, out)
	}
	var inputs input.Inputs
	if err := input.Read([]string{writeBulkFile(t, "shop.t.txt", out)}, nil, &inputs); err != nil {
		t.Fatal(err)
	}
	read := inputs.Evidence.Tables[evidence.TableName{Keyspace: "shop", Name: "t"}]
	if read == nil || len(read.Partitions) != 2 || read.Partitions[0].Rows != 600 {
		t.Errorf("the advisor read %+v", read)
	}
}

func TestBulkKeepsToOneDatacenter(t *testing.T) {
	cluster := sibyltest.StartCluster(t, 2, sibyltest.WithDatacenters("east", "west"))
	k := newBulkKeyspace(t, cluster.Node(0).Addr(), 1, "")
	k.exec("ALTER KEYSPACE " + k.name + " WITH replication = {'class': 'NetworkTopologyStrategy', 'west': 1}; CREATE TABLE t (k int PRIMARY KEY)")
	k.run(0, "load", "t", "-dc", "west", "-maxRetries", "0", "-url", writeBulkFile(t, "in.csv", "k\n1\n2\n3\n"))
	if got, _ := k.run(0, "count", "t", "-dc", "west", "-maxRetries", "0"); got != "3\n" {
		t.Errorf("the count is %q", got)
	}
	k.run(statusFailed, "count", "t", "-dc", "north")
}
