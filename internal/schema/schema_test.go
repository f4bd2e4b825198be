package schema

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

const createKeyspace = "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy'};"

var testContext = Context{Keyspace: "ks", Timestamp: 1000, Datacenters: map[string]int{"east": 3, "west": 1}}

var errorClasses = map[cql.Code]string{
	cql.SyntaxError: "syntax", cql.Unauthorized: "unauthorized", cql.Invalid: "invalid",
	cql.ConfigError: "config", cql.AlreadyExists: "exists",
}

// failer is what testing.T, testing.B and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// node is a catalog with the store that its diffs were written to.
type node struct {
	catalog *Catalog
	store   map[string][]byte
}

func newNode() *node { return &node{catalog: NewCatalog(), store: map[string][]byte{}} }

// run runs one statement and returns what a client would learn. After a change, it checks that the store loads as the catalog.
func (n *node) run(t failer, text string) string {
	t.Helper()
	stmt, err := syntax.Parse(text)
	var lines []string
	switch stmt := stmt.(type) {
	case *syntax.Describe:
		var rows []Description
		rows, err = n.catalog.Describe(stmt, testContext.Keyspace)
		for _, row := range rows {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s\n%s", row.Keyspace, row.Kind, row.Name, row.Statement)))
		}
	case syntax.SchemaChange:
		lines, err = n.change(t, stmt)
	}
	if failure, ok := errors.AsType[*cql.Error](err); ok {
		return errorClasses[failure.Code] + ": " + failure.Message
	} else if err != nil {
		t.Fatalf("%s: %v is not a client error", text, err)
	}
	return strings.Join(lines, "\n")
}

func (n *node) change(t failer, stmt syntax.SchemaChange) ([]string, error) {
	t.Helper()
	next, change, err := n.catalog.Apply(stmt, testContext)
	if err != nil {
		return nil, err
	}
	outcome := strings.TrimSpace(fmt.Sprintln(change.Action, change.Target, change.Keyspace, change.Name))
	switch {
	case next == n.catalog:
		outcome += "unchanged"
	case change.Action == "":
		outcome += "changed quietly"
	}
	for _, record := range diffOf(t, next, n.catalog) {
		if n.store[record.Key] = record.Value; record.Value == nil {
			delete(n.store, record.Key)
		}
	}
	n.catalog = next
	n.checkStore(t)
	return append([]string{outcome}, change.Warnings...), nil
}

func (n *node) checkStore(t failer) {
	t.Helper()
	var records []Record
	for key, value := range n.store {
		records = append(records, Record{Key: key, Value: value})
	}
	loaded, err := Load(records)
	if err != nil {
		t.Fatalf("loading: %v", err)
	}
	if loaded.nextStorage != n.catalog.nextStorage || !slices.EqualFunc(loaded.Keyspaces(), n.catalog.Keyspaces(), sameKeyspace) {
		t.Fatalf("the store does not load as the catalog: %s", n.store)
	}
}

// sameKeyspace compares deeply, but takes an empty slice and a nil one to be alike.
func sameKeyspace(a, b *Keyspace) bool {
	sameType := func(a, b *cql.Type) bool { return reflect.DeepEqual(a, b) }
	sameTable := func(a, b *Table) bool {
		x, y := *a, *b
		x.Dropped, y.Dropped = append([]*Column{}, a.Dropped...), append([]*Column{}, b.Dropped...)
		return reflect.DeepEqual(x, y)
	}
	return a == b || a.Name == b.Name && a.sameOptions(b) &&
		slices.EqualFunc(a.Types(), b.Types(), sameType) && slices.EqualFunc(a.Tables(), b.Tables(), sameTable)
}

func diffOf(t failer, next, old *Catalog) []Record {
	t.Helper()
	records, err := next.Diff(old)
	if err != nil {
		t.Fatalf("diff: %v", err)
	}
	return records
}

func statements(script string) (texts []string) {
	for _, span := range syntax.Split(script) {
		texts = append(texts, script[span.Start:span.End])
	}
	return texts
}

func tryApply(c *Catalog, script string) (*Catalog, error) {
	for _, text := range statements(script) {
		stmt, err := syntax.Parse(text)
		if err == nil {
			c, _, err = c.Apply(stmt.(syntax.SchemaChange), testContext)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", text, err)
		}
	}
	return c, nil
}

func apply(t failer, c *Catalog, script string) *Catalog {
	t.Helper()
	next, err := tryApply(c, script)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return next
}

// TestStatements runs the files in testdata, each on a new catalog with ks as the current keyspace.
//
//	exec                  runs statements, and prints the outcome of each
//	option name=<option>  sets a table option to each line's value, and prints what DESCRIBE shows
//	listed table=<name>   prints a table's flags and columns as system_schema has them
//	records               prints the store
func TestStatements(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		n := newNode()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var lines []string
			switch d.Cmd {
			case "exec":
				for _, text := range statements(d.Input) {
					lines = append(lines, n.run(t, text))
				}
			case "option":
				for value := range strings.SplitSeq(d.Input, "\n") {
					lines = append(lines, showOption(t, d.CmdArgs[0].Vals[0], value))
				}
			case "listed":
				table := n.catalog.Keyspace("ks").Table(d.CmdArgs[0].Vals[0])
				lines = append(lines, fmt.Sprint(table.Flags()))
				for _, column := range table.ListedColumns() {
					lines = append(lines, fmt.Sprint(column))
				}
			case "records":
				for _, key := range sortedKeys(n.store) {
					lines = append(lines, key+" "+string(n.store[key]))
				}
			default:
				t.Fatalf("unknown command %s", d.Cmd)
			}
			return strings.Join(lines, "\n")
		})
	})
}

func showOption(t *testing.T, name, value string) string {
	n := newNode()
	n.run(t, createKeyspace)
	outcome := n.run(t, fmt.Sprintf("CREATE TABLE t (k int PRIMARY KEY) WITH %s = %s", name, value))
	if _, shown, ok := strings.Cut(n.run(t, "DESCRIBE TABLE t"), " "+name+" = "); ok {
		outcome, _, _ = strings.Cut(shown, "\n")
	}
	return strings.TrimSuffix(outcome, ";")
}

func TestSameDefinition(t *testing.T) {
	before := apply(t, NewCatalog(), createKeyspace+`CREATE TYPE inner (a int); CREATE TYPE outer (i frozen<inner>);
		CREATE TYPE unused (a int); CREATE TABLE t (k int PRIMARY KEY, v int, o list<frozen<outer>>)`)
	old := before.Keyspace("ks").Table("t")
	for script, same := range map[string]bool{
		"TRUNCATE t":                         true,
		"ALTER TYPE unused ADD b int":        true,
		"CREATE TABLE u (k int PRIMARY KEY)": true,
		"ALTER TABLE t WITH comment = 'new'": false,
		"ALTER TABLE t ADD w int":            false,
		"ALTER TABLE t DROP v":               false,
		"ALTER TABLE t RENAME k TO key":      false,
		"ALTER TYPE inner ADD b int":         false,
		"ALTER TYPE inner RENAME a TO b":     false,
		"DROP TABLE t":                       false,
	} {
		next := apply(t, before, script).Keyspace("ks").Table("t")
		if old.SameDefinition(next) != same {
			t.Errorf("after %s, SameDefinition is not %t", script, same)
		}
		if next != nil && !same && slices.ContainsFunc(next.Columns, func(c *Column) bool { return slices.Contains(old.Columns, c) }) {
			t.Errorf("after %s, a column is still shared", script)
		}
	}
}

func TestStorageIsNeverReused(t *testing.T) {
	const create = "CREATE TABLE t (k int PRIMARY KEY);"
	c := apply(t, NewCatalog(), createKeyspace+create+"TRUNCATE t; DROP KEYSPACE ks;"+createKeyspace+create)
	tables := slices.Collect(c.StoredTables())
	if len(tables) != 1 || tables[0].Storage != 3 || c.NextStorage() != 4 {
		t.Errorf("tables %v, next storage %d; want one table, in storage 3", tables, c.NextStorage())
	}
}

func TestColumnAddedAgain(t *testing.T) {
	table := apply(t, NewCatalog(), createKeyspace+`CREATE TABLE t (k int PRIMARY KEY, a int, b int);
		ALTER TABLE t DROP (a, b) USING TIMESTAMP 50; ALTER TABLE t ADD (c int, a int);
		ALTER TABLE t DROP a USING TIMESTAMP 20; ALTER TABLE t ADD a int`).Keyspace("ks").Table("t")
	if a := table.Column("a"); table.ColumnByID(0) != a || a.DroppedAt != 50 {
		t.Errorf("a is %+v; want ID 0, dropped at 50", a)
	}
	if table.ColumnByID(1) != nil || table.ColumnByID(2) != table.Column("c") || table.ColumnByID(3) != nil {
		t.Errorf("the columns by ID are %v; want a, none, c", table.byID)
	}
}

func TestTypeSizeIsBounded(t *testing.T) {
	for name, fields := range map[string]string{"wide": "a frozen<t%[1]d>, b frozen<t%[1]d>", "deep": "a frozen<t%d>"} {
		script := createKeyspace + "CREATE TYPE t0 (a int);"
		for i := range maxTypeDepth {
			script += fmt.Sprintf("CREATE TYPE t%d (%s);", i+1, fmt.Sprintf(fields, i))
		}
		if _, err := tryApply(NewCatalog(), script); err == nil || !strings.Contains(err.Error(), "Type is too large") {
			t.Errorf("%s types: got %v", name, err)
		}
	}
}

func TestSystemTable(t *testing.T) {
	local := NewCatalog().Keyspace("system").Table("local")
	if id := "7ad54392-bcdd-35a6-8417-4e047860b377"; local.ID.String() != id || local.Storage != 0 {
		t.Errorf("system.local has id %s and storage %d; want Cassandra's id %s and no storage", local.ID, local.Storage, id)
	}
}

func TestOptionsAreColumnsOfSystemSchema(t *testing.T) {
	tables := NewCatalog().Keyspace("system_schema").Table("tables")
	for _, option := range tableOptions {
		if tables.Column(option.name) == nil {
			t.Errorf("system_schema.tables lacks %s", option.name)
		}
	}
	options := defaultOptions
	options.Memtable = "trie"
	if shown := maps.Collect(options.All()); shown["memtable"] != "trie" || shown["cdc"] != nil || shown["default_time_to_live"] != int32(0) {
		t.Errorf("the options shown are %v", shown)
	}
}
