package expr

import (
	"testing"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

// fixture is one table and its rows, kept as a statement would see them.
type fixture struct {
	catalog *schema.Catalog
	table   *schema.Table
	rows    []Row
}

var testTime = time.Date(2024, 2, 29, 13, 14, 15, 0, time.UTC)

func testEnv(values ...[]byte) *Env {
	return &Env{Values: values, Now: testTime, Seconds: mutation.Seconds(testTime.Unix())}
}

// newFixture runs a script that creates a table named t and inserts its rows in order.
func newFixture(t testing.TB, script string) *fixture {
	t.Helper()
	f := &fixture{catalog: schema.NewCatalog()}
	script = "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};" + script
	for _, span := range syntax.Split(script) {
		switch stmt := parse(t, script[span.Start:span.End]).(type) {
		case *syntax.Insert:
			f.insert(t, stmt)
		case syntax.SchemaChange:
			var err error
			if f.catalog, _, err = f.catalog.Apply(stmt, schema.Context{Keyspace: "ks"}); err != nil {
				t.Fatal(err)
			}
			f.table = f.catalog.Keyspace("ks").Table("t")
		}
	}
	return f
}

func parse(t testing.TB, text string) syntax.Statement {
	t.Helper()
	stmt, err := syntax.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return stmt
}

func (f *fixture) binder() *Binder { return &Binder{Catalog: f.catalog, Table: f.table} }

func (f *fixture) constant(t testing.TB, e syntax.Expr, of *cql.Type) []byte {
	t.Helper()
	if e == nil {
		return nil
	}
	term, err := f.binder().Term(e, "value", of)
	if err != nil {
		t.Fatal(err)
	}
	value, ok := Constant(term)
	if !ok {
		t.Fatalf("%s was not folded", f.binder().Text(e))
	}
	return value
}

func (f *fixture) insert(t testing.TB, stmt *syntax.Insert) {
	timestamp, ttl := cql.DecodeInt(f.constant(t, stmt.Using.Timestamp, cql.Bigint)), cql.DecodeInt(f.constant(t, stmt.Using.TTL, cql.Int))
	version := mutation.Written(mutation.Timestamp(timestamp), int32(ttl), testEnv().Seconds)
	row := Row{Regular: &mutation.Row{}}
	for i, name := range stmt.Columns {
		c := f.table.Column(name.Text)
		switch value := f.constant(t, stmt.Values[i], c.Type); c.Kind {
		case schema.PartitionKey:
			row.PartitionKey = append(row.PartitionKey, value)
		case schema.Clustering:
			row.Regular.Clustering = append(row.Regular.Clustering, value)
		default:
			for _, cell := range cellsFor(t, c.Type, value) {
				cell.Column, cell.Version = c.ID, version
				row.Regular.Cells = append(row.Regular.Cells, cell)
			}
		}
	}
	row.Regular.Normalize()
	f.rows = append(f.rows, row)
}

func cellsFor(t testing.TB, of *cql.Type, value []byte) (cells []mutation.Cell) {
	if !of.IsMultiCell() {
		return []mutation.Cell{{Value: value}}
	}
	parts, err := of.Split(value)
	if err != nil {
		t.Fatal(err)
	}
	for i, part := range parts {
		switch {
		case of.Kind == cql.KindSet:
			cells = append(cells, mutation.Cell{Path: ElementPath(of, part), Element: part})
		case of.Kind == cql.KindMap && i%2 == 0:
			cells = append(cells, mutation.Cell{Path: ElementPath(of, part), Element: part, Value: parts[i+1]})
		case of.Kind != cql.KindMap && part != nil:
			cells = append(cells, mutation.Cell{Path: FieldPath(i), Value: part})
		}
	}
	return cells
}

// outcome is what a statement's expressions come to. There are no rows where there are markers.
type outcome struct {
	markers, columns []cql.Column
	rows             [][][]byte
}

// run binds the selectors and GROUP BY of a SELECT, or the values of an INSERT, and evaluates them.
func (f *fixture) run(stmt syntax.Statement) (outcome, error) {
	if insert, ok := stmt.(*syntax.Insert); ok {
		return f.runTerms(insert)
	}
	b, query := f.binder(), stmt.(*syntax.Select)
	selection, err := b.Selection(query)
	if err != nil {
		return outcome{}, err
	}
	for _, item := range query.GroupBy {
		if _, _, err := b.GroupKey(item); err != nil {
			return outcome{}, err
		}
	}
	result := outcome{markers: b.Markers, columns: selection.Columns}
	if len(b.Markers) == 0 {
		result.rows, err = selectRows(selection, f.rows)
	}
	return result, err
}

func selectRows(selection *Selection, rows []Row) (results [][][]byte, err error) {
	env, group := testEnv(), selection.NewGroup()
	for _, env.Row = range rows {
		if selection.HasAggregates {
			err = group.Add(env)
		} else {
			var values [][]byte
			values, err = selection.Eval(env, nil)
			results = append(results, values)
		}
		if err != nil {
			return nil, err
		}
	}
	if selection.HasAggregates {
		values, err := group.Finish(env, nil)
		return [][][]byte{values}, err
	}
	return results, nil
}

func (f *fixture) runTerms(stmt *syntax.Insert) (result outcome, err error) {
	b, terms := f.binder(), make([]Expr, len(stmt.Values))
	for i, name := range stmt.Columns {
		c, err := b.Column(name)
		if err != nil {
			return result, err
		}
		if terms[i], err = b.Term(stmt.Values[i], c.Name, c.Type); err != nil {
			return result, err
		}
		result.columns = append(result.columns, b.describe(c.Name, c.Type))
	}
	if result.markers = b.Markers; len(b.Markers) > 0 {
		return result, nil
	}
	values, err := evalAll(testEnv(), terms, nil)
	result.rows = [][][]byte{values}
	return result, err
}
