package design

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/plan"
	"github.com/sibyldb/sibyl/internal/schema"
)

// bindIndexed returns the plan of a query that the table's key does not serve, with the
// indexes that do. The plan is nil if the engine would refuse the query even so.
func (b *builder) bindIndexed(tree syntax.Statement, table object) (*plan.Plan, []*schema.Index) {
	written, ok := tree.(*syntax.Select)
	if !ok {
		return nil, nil
	}
	keyspace := b.Catalog.Keyspace(table.keyspace)
	indexes, search := keyspace.IndexesOn(table.name), b.searchOn(table)
	// The binder knows only the indexes that Sibyl serves, and none in a model, so what only an index can do is taken out first.
	relaxed := *written
	relaxed.AllowFiltering, relaxed.OrderBy = true, nil
	var likes []syntax.Relation
	relaxed.Where = slices.DeleteFunc(slices.Clone(written.Where), func(r syntax.Relation) bool {
		if r.Op == syntax.Like && b.table(table).Column(r.Columns[0].Text) != nil {
			likes = append(likes, r)
			return true
		}
		return search != nil && r.Columns[0].Text == searchColumn
	})
	bound, err := b.bind(&relaxed)
	if err != nil {
		return nil, nil
	}
	choice := indexChoice{indexes: indexes, where: bound.Select.Where, engine: b.Engine}
	switch {
	case choice.serves(written, likes):
		return bound, choice.used
	case search != nil:
		return bound, []*schema.Index{keyspace.Index(search.index.name)}
	}
	return nil, nil
}

// indexChoice picks the indexes for one query.
type indexChoice struct {
	indexes []*schema.Index
	where   *plan.Where
	engine  evidence.Engine

	used []*schema.Index
	// served counts the restrictions that an index takes, and filtered those that none does.
	served, filtered int
}

// serves reports whether the engine would run a query, whose LIKE relations and ORDER BY are not in c.where.
func (c *indexChoice) serves(query *syntax.Select, likes []syntax.Relation) bool {
	if slices.ContainsFunc(query.Where, func(r syntax.Relation) bool { return r.Columns[0].Text == searchColumn }) {
		return false
	}
	for _, ordering := range query.OrderBy {
		if ordering.Nearest == nil || !c.pick(ordering.Column.Text, isVectorIndex) {
			return false
		}
	}
	for _, like := range likes {
		// ScyllaDB alone can filter by LIKE.
		if !c.pick(like.Columns[0].Text, takesLike) && c.engine != evidence.Scylla {
			return false
		}
	}
	relations := c.where.Filters
	if c.where.IsScan() {
		relations = slices.Concat(relations, c.where.Prefix, c.where.Bounds)
	}
	for _, r := range relations {
		c.pick(r.Columns[0].Name, func(index *schema.Index, part schema.IndexPart) bool { return c.takes(index, part, r) })
	}
	if c.where.ListsPartitions() && c.engine != evidence.Scylla {
		// Cassandra reads no index for a list of partitions.
		return false
	}
	if query.AllowFiltering {
		return c.served+c.filtered > 0
	}
	// Only SAI intersects indexes.
	intersects := !slices.ContainsFunc(c.used, func(index *schema.Index) bool { return index.Kind != schema.SAI })
	return c.filtered == 0 && len(c.used) > 0 && (intersects || len(c.used) == 1 && (c.served == 1 || c.used[0].Kind != schema.Legacy))
}

// pick uses an index on a column that suits, SAI for choice, and reports whether there is one.
func (c *indexChoice) pick(column string, suits func(*schema.Index, schema.IndexPart) bool) bool {
	var best *schema.Index
	for _, index := range c.indexes {
		covers := slices.ContainsFunc(index.Targets, func(t schema.IndexTarget) bool { return t.Column == column && suits(index, t.Part) })
		if covers && (best == nil || index.Kind == schema.SAI) {
			best = index
		}
	}
	if best == nil {
		c.filtered++
		return false
	}
	if c.served++; !slices.Contains(c.used, best) {
		c.used = append(c.used, best)
	}
	return true
}

func isVectorIndex(index *schema.Index, _ schema.IndexPart) bool {
	return index.Kind == schema.SAI || index.Kind == schema.OtherCustom
}

func takesLike(index *schema.Index, _ schema.IndexPart) bool {
	return index.Kind == schema.SASI || index.Kind == schema.OtherCustom
}

// takes reports whether an index on a part of a relation's column can find its rows.
func (c *indexChoice) takes(index *schema.Index, part schema.IndexPart, r *plan.Relation) bool {
	switch t := r.Columns[0].Type; {
	case index.Kind == schema.OtherCustom:
		return true
	case index.Kind == schema.ScyllaLocal && c.where.IsScan(), r.Form == syntax.OnTuple:
		return false
	case r.Form == syntax.OnElement:
		return part == schema.Entries
	case r.Op == syntax.Contains:
		return part == schema.Values
	case r.Op == syntax.ContainsKey:
		return part == schema.Keys
	case r.Op == syntax.In:
		return c.engine == evidence.Sibyl && index.Kind != schema.SAI && index.Kind != schema.SASI
	case r.Op.IsRange():
		isLiteral := t == cql.Text || t == cql.ASCII || t == cql.Boolean || t == cql.UUID || !t.IsNative()
		return index.Kind == schema.SASI || index.Kind == schema.SAI && !isLiteral
	}
	return r.Op == syntax.Equal
}
