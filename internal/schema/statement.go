package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// The statements here are spelled as Cassandra spells them, down to the spaces, since tools compare them.

const (
	virtualFormat = "/*\nWarning: %s %s is a virtual %s and cannot be recreated with CQL.\nStructure, for reference:\nVIRTUAL %s\n*/"
	compactFormat = "/*\nWarning: Table %s omitted because it has constructs not compatible with CQL (was created via legacy API).\n" +
		"Approximate structure, for reference:\n(this should not be used to reproduce this schema)\n\n%s\n*/"
	nextOption = "\n    AND "
)

func (k *Keyspace) statement() string {
	name := cql.QuoteName(k.Name)
	if k.Virtual {
		return fmt.Sprintf(virtualFormat, "Keyspace", name, "keyspace", "KEYSPACE "+name+";")
	}
	factors := k.Replication.Map()
	delete(factors, "class")
	entries := append([]string{"'class': " + cql.QuoteString(k.Replication.Strategy.String())}, mapEntries(factors)...)
	return fmt.Sprintf("CREATE KEYSPACE %s WITH replication = {%s}  AND durable_writes = %t;", name, strings.Join(entries, ", "), k.DurableWrites)
}

func typeStatement(t *cql.Type) string {
	fields := make([]string, len(t.Fields))
	for i, name := range t.Fields {
		fields[i] = cql.QuoteName(name) + " " + t.Params[i].String()
	}
	return fmt.Sprintf("CREATE TYPE %s.%s %s;", cql.QuoteName(t.Keyspace), cql.QuoteName(t.Name), block(fields))
}

func block(lines []string) string { return "(\n    " + strings.Join(lines, ",\n    ") + "\n)" }

// statement returns the CQL that creates t. With internals, that also gives it its id and its dropped columns.
func (t *Table) statement(internals bool) string {
	var clauses []string
	var dropped []*Column
	if t.Compact {
		clauses = append(clauses, "COMPACT STORAGE")
	}
	if internals {
		clauses = append(clauses, "ID = "+t.ID.String())
		// A name that a key column has since taken cannot be declared a second time.
		dropped = slices.DeleteFunc(slices.Clone(t.Dropped), func(c *Column) bool {
			return t.Column(c.Name) != nil && t.Column(c.Name).IsKey()
		})
	}
	clauses = append(clauses, t.orderClause()...)
	for _, option := range tableOptions {
		clauses = append(clauses, option.name+" = "+formatOption(option.value(&t.Options)))
	}

	lines := []string{"CREATE " + t.definition(dropped, clauses)}
	for _, column := range dropped {
		lines = append(lines, fmt.Sprintf("ALTER TABLE %s DROP %s USING TIMESTAMP %d;", t, cql.QuoteName(column.Name), column.DroppedAt))
		if again := t.Column(column.Name); again != nil {
			lines = append(lines, fmt.Sprintf("ALTER TABLE %s ADD %s;", t, again.declaration()))
		}
	}
	text := strings.Join(lines, "\n")
	if t.Compact {
		return fmt.Sprintf(compactFormat, t, text)
	}
	return text
}

func (t *Table) virtualStatement() string {
	clauses := append(t.orderClause(), "comment = "+cql.QuoteString(t.Options.Comment))
	return fmt.Sprintf(virtualFormat, "Table", t, "table", t.definition(nil, clauses))
}

// definition returns what follows CREATE. The dropped columns come last, in place of any that have their names.
func (t *Table) definition(dropped []*Column, clauses []string) string {
	columns := slices.Clone(t.Columns)
	// Within a kind, columns of many cells follow the others.
	slices.SortStableFunc(columns, func(a, b *Column) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), compareBools(a.Type.IsMultiCell(), b.Type.IsMultiCell()))
	})
	replaced := columnsByName(dropped)
	var lines []string
	for _, column := range append(slices.DeleteFunc(columns, func(c *Column) bool { return replaced[c.Name] != nil }), dropped...) {
		lines = append(lines, column.declaration())
	}
	if len(t.PartitionKey) == 1 && len(t.Clustering) == 0 && !t.Compact {
		lines[0] += " PRIMARY KEY"
	} else {
		lines = append(lines, t.keyClause())
	}
	return fmt.Sprintf("TABLE %s %s WITH %s;", t, block(lines), strings.Join(clauses, nextOption))
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func (c *Column) declaration() string {
	text := cql.QuoteName(c.Name) + " " + c.Type.String()
	if c.Type.IsNative() && c.Type.Name != "" {
		text = cql.QuoteName(c.Name) + " " + cql.QuoteString(c.Type.Name)
	}
	if c.Kind == Static {
		text += " static"
	}
	return text + c.maskClause()
}

func (t *Table) keyClause() string {
	key := joinNames(t.PartitionKey)
	if len(t.PartitionKey) > 1 {
		key = "(" + key + ")"
	}
	if len(t.Clustering) > 0 {
		key += ", " + joinNames(t.Clustering)
	}
	return "PRIMARY KEY (" + key + ")"
}

// orderClause returns CLUSTERING ORDER BY, or nothing for a table without clustering columns.
func (t *Table) orderClause() []string {
	var orders []string
	for _, column := range t.Clustering {
		orders = append(orders, cql.QuoteName(column.Name)+" "+column.direction())
	}
	if t.Compact && !t.isDense() {
		orders = append(orders, t.hiddenColumns()[0].Name+" ASC")
	}
	if len(orders) == 0 {
		return nil
	}
	return []string{"CLUSTERING ORDER BY (" + strings.Join(orders, ", ") + ")"}
}

func formatOption(value any) string {
	switch value := value.(type) {
	case string:
		return cql.QuoteString(value)
	case float64:
		return formatDouble(value)
	case map[string]string:
		return "{" + strings.Join(mapEntries(value), ", ") + "}"
	}
	return fmt.Sprint(value)
}

func mapEntries(m map[string]string) []string {
	entries := sortedKeys(m)
	for i, key := range entries {
		entries[i] = cql.QuoteString(key) + ": " + cql.QuoteString(m[key])
	}
	return entries
}
