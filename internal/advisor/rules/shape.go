package rules

import (
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/schema"
)

// shape is the table that a query asks for.
type shape struct {
	layout
	// bucket is the whole partition key of a query that gives no value. Its Column is otherwise nil.
	bucket bucket
	// contains is a CONTAINS whose value goes in the key column element, or nil.
	contains *syntax.Relation
	element  *schema.Column
}

// isCoarse reports whether the table would have few or hot partitions.
func (s shape) isCoarse() bool {
	return s.bucket.Column != nil || all(s.partition, hasFewValues)
}

// shapeOf keys a table by what a query gives, then by its order or range, and last by the rest of the old key, so that no rows merge.
func shapeOf(s part, statement *syntax.Select) (result shape, ok bool) {
	var given, sorted, ranged []*schema.Column
	for i, r := range s.where {
		column := s.table.Column(r.Columns[0].Text)
		switch {
		case column == nil || r.Form != syntax.OnColumn:
			return result, false
		case (r.Op == syntax.Contains || r.Op == syntax.ContainsKey) && result.contains == nil && column.Type.IsCollection():
			t := column.Type.Params[len(column.Type.Params)-1]
			if r.Op == syntax.ContainsKey {
				t = column.Type.Params[0]
			}
			result.contains, result.element = &s.where[i], newColumn(s.table, column.Name+"_element", t.Freeze())
			given = append(given, result.element)
		case isExact(r) && !hasColumn(given, column) && !hasColumn(ranged, column):
			given = append(given, column)
		case r.Op.IsRange() && !hasColumn(given, column):
			ranged = appendColumns(ranged, column)
		default:
			return result, false
		}
	}
	for _, ordering := range statement.OrderBy {
		column := *s.table.Column(ordering.Column.Text)
		if column.Descending = ordering.Descending; ordering.Nearest != nil || hasColumn(given, &column) {
			return result, false
		}
		sorted = appendColumns(sorted, &column)
	}
	sorted = appendColumns(sorted, ranged...)
	if len(ranged) > 1 || len(ranged) == 1 && sorted[0].Name != ranged[0].Name || !all(slices.Concat(given, sorted), canBeKey) ||
		len(given)+len(sorted) == 0 || statement.Distinct || len(statement.GroupBy) > 0 || statement.PerPartitionLimit != nil {
		// DISTINCT, GROUP BY and PER PARTITION LIMIT mean something else under another key.
		return result, false
	}
	result.arrange(s, given, sorted)
	return result, true
}

func (s *shape) arrange(statement part, given, sorted []*schema.Column) {
	old := statement.table
	switch {
	case statement.gives(old.PartitionKey) && len(old.Clustering) > 0:
		s.partition = old.PartitionKey
	case len(given) > 0:
		s.partition = given
	case holdsTime(sorted[0]):
		s.bucket = timeBucket(old, sorted[0], "day")
		s.partition = []*schema.Column{s.bucket.Column}
	default:
		s.bucket = shardBucket(old, old.PartitionKey[0], shards)
		s.partition = []*schema.Column{s.bucket.Column}
	}
	key := appendColumns(slices.Clone(s.partition), slices.Concat(given, sorted, old.PartitionKey, old.Clustering)...)
	s.clustering = key[len(s.partition):]
	for _, column := range valueColumns(old) {
		if plain := *column; !hasColumn(key, column) {
			if !slices.Equal(s.partition, old.PartitionKey) {
				plain.Kind = schema.Regular
			}
			s.others = append(s.others, &plain)
		}
	}
}

func canBeKey(column *schema.Column) bool {
	return !column.Type.IsMultiCell() && column.Type != cql.Counter && !column.Type.HasDuration()
}

func hasColumn(columns []*schema.Column, column *schema.Column) bool {
	return slices.ContainsFunc(columns, func(other *schema.Column) bool { return other.Name == column.Name })
}

// appendColumns appends the columns whose names are new.
func appendColumns(columns []*schema.Column, more ...*schema.Column) []*schema.Column {
	for _, column := range more {
		if !hasColumn(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns
}

// suffix names a table for the columns by which it differs from the old one.
func (s shape) suffix(old *schema.Table) string {
	columns := s.partition
	if slices.Equal(columns, old.PartitionKey) {
		columns = s.clustering[:1]
	}
	suffix := "by"
	for _, column := range columns {
		suffix += "_" + column.Name
	}
	return suffix
}

// rewritten returns a SELECT as it reads on a table of the given shape, without ALLOW FILTERING.
func (q *query) rewritten(table *schema.Table, s shape) string {
	statement := q.Statement.(*syntax.Select)
	text := func(start, end int) string { return q.text(syntax.Span{Start: start, End: end}) }
	var relations []string
	if s.bucket.Column != nil {
		relations = append(relations, cql.QuoteName(s.bucket.Name)+" = ?")
	}
	for _, r := range statement.Where {
		if s.contains != nil && r.Span == s.contains.Span {
			relations = append(relations, cql.QuoteName(s.element.Name)+" = "+q.text(r.Value))
		} else {
			relations = append(relations, q.text(r))
		}
	}
	out := text(statement.Start, statement.Table.Start) + table.String() + " WHERE " + strings.Join(relations, " AND ")
	for i, ordering := range statement.OrderBy {
		if i == 0 {
			out += " ORDER BY "
		} else {
			out += ", "
		}
		if out += cql.QuoteName(ordering.Column.Text); ordering.Descending {
			out += " DESC"
		}
	}
	if statement.Limit != nil {
		out += " LIMIT " + q.text(statement.Limit)
	}
	return out + ";"
}
