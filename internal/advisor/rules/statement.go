package rules

import (
	"fmt"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
)

// createTable returns the statement that makes a table. Of its options it has only
// those that bear on the model, since the others differ between engines and releases.
func createTable(table *schema.Table) string {
	var out strings.Builder
	write := func(parts ...string) {
		for _, part := range parts {
			out.WriteString(part)
		}
	}
	const usualLineBytes = 32
	out.Grow(usualLineBytes * (len(table.Columns) + 4))
	write("CREATE TABLE ", table.String(), " (\n")
	for _, column := range table.Columns {
		write("    ", cql.QuoteName(column.Name), " ", column.Type.String())
		if column.Kind == schema.Static {
			write(" static")
		}
		write(",\n")
	}
	clauses := orderClauses(table.Clustering)
	if ttl := table.Options.DefaultTTL; ttl > 0 {
		clauses = append(clauses, fmt.Sprint("default_time_to_live = ", ttl))
	}
	if class := compactionOf(table); class == leveled || class == timeWindow {
		entries := "'class': '" + class + "'"
		for _, option := range []string{"compaction_window_unit", "compaction_window_size"} {
			if value, ok := table.Options.Compaction[option]; ok {
				entries += ", '" + option + "': " + cql.QuoteString(value)
			}
		}
		clauses = append(clauses, "compaction = {"+entries+"}")
	}
	write("    ", keyClause(table), "\n)", with(clauses))
	return out.String()
}

func keyClause(table *schema.Table) string {
	partition := strings.Join(quotedNames(table.PartitionKey), ", ")
	if len(table.PartitionKey) > 1 {
		partition = "(" + partition + ")"
	}
	return "PRIMARY KEY (" + strings.Join(append([]string{partition}, quotedNames(table.Clustering)...), ", ") + ")"
}

// orderClauses returns CLUSTERING ORDER BY, or nothing if every column ascends.
func orderClauses(clustering []*schema.Column) []string {
	if all(clustering, func(c *schema.Column) bool { return !c.Descending }) {
		return nil
	}
	return []string{orderClause(clustering)}
}

func orderClause(clustering []*schema.Column) string {
	orders := quotedNames(clustering)
	for i, column := range clustering {
		if column.Descending {
			orders[i] += " DESC"
		} else {
			orders[i] += " ASC"
		}
	}
	return "CLUSTERING ORDER BY (" + strings.Join(orders, ", ") + ")"
}

// with ends a statement with its options.
func with(clauses []string) string {
	if len(clauses) == 0 {
		return ";\n"
	}
	return " WITH " + strings.Join(clauses, "\n    AND ") + ";\n"
}
