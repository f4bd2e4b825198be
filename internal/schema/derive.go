package schema

import (
	"reflect"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// Derive returns a table in no catalog that has t's keyspace and options, and
// copies of the given columns in the given roles. Of each column it takes the
// Name and Type, Descending if it clusters, and whether it is Static where that
// can hold. The caller may set the result's Options, replacing maps rather than changing them.
func (t *Table) Derive(name string, partition, clustering, others []*Column) *Table {
	var columns []*Column
	add := func(from *Column, kind ColumnKind, position int) { columns = append(columns, from.as(kind, position)) }
	for i, column := range partition {
		add(column, PartitionKey, i)
	}
	for i, column := range clustering {
		add(column, Clustering, i)
	}
	for _, column := range others {
		if column.Kind == Static && len(clustering) > 0 {
			add(column, Static, 0)
		} else {
			add(column, Regular, 0)
		}
	}
	numberColumns(columns)
	return (&Table{Keyspace: t.Keyspace, Name: name, Options: t.Options}).withColumns(columns)
}

// as returns a column of another table that has c's name and type.
func (c *Column) as(kind ColumnKind, position int) *Column {
	return &Column{
		Name: c.Name, Type: c.Type, Kind: kind, Position: position, Descending: c.Descending && kind == Clustering, DroppedAt: mutation.Never,
	}
}

// CreateStatement returns a short CREATE TABLE for t, with only the options that differ from the defaults.
func (t *Table) CreateStatement() string {
	var lines, clauses []string
	for _, column := range t.Columns {
		lines = append(lines, column.declaration())
	}
	if t.Compact {
		clauses = append(clauses, "COMPACT STORAGE")
	}
	if slices.ContainsFunc(t.Clustering, func(c *Column) bool { return c.Descending }) {
		clauses = append(clauses, t.orderClause()...)
	}
	for _, option := range tableOptions {
		if value := option.value(&t.Options); !reflect.DeepEqual(value, option.value(&defaultOptions)) {
			clauses = append(clauses, option.name+" = "+formatOption(value))
		}
	}
	text := "CREATE TABLE " + t.String() + " " + block(append(lines, t.keyClause()))
	if len(clauses) > 0 {
		text += " WITH " + strings.Join(clauses, nextOption)
	}
	return text + ";"
}
