package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
)

// maxNameLength is the longest name that every engine takes for a table.
const maxNameLength = 48

// freshName returns a name, made of a stem and a suffix, that neither the keyspace nor an earlier fix uses.
func (p *pass) freshName(keyspace *schema.Keyspace, stem, suffix string) string {
	const roomForNumber = len("_9999")
	suffix = strings.Map(wordCharacter, suffix)
	suffix = "_" + suffix[:min(len(suffix), maxNameLength/2)]
	stem = strings.Map(wordCharacter, stem)
	first := stem[:min(len(stem), maxNameLength-roomForNumber-len(suffix))] + suffix
	for key := (evidence.TableName{Keyspace: keyspace.Name, Name: first}); ; {
		p.suggested[key]++
		name := first
		if n := p.suggested[key]; n > 1 {
			name += "_" + strconv.Itoa(n)
		}
		if tableOrView(keyspace, name) == nil && keyspace.Index(name) == nil && keyspace.Type(name) == nil {
			return name
		}
	}
}

func wordCharacter(r rune) rune {
	if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
		return r
	}
	return '_'
}

// newColumn returns a column whose name a table does not have.
func newColumn(table *schema.Table, name string, t *cql.Type) *schema.Column {
	for table.Column(name) != nil {
		name += "_key"
	}
	return &schema.Column{Name: name, Type: t, Kind: schema.Regular}
}

// layout is the columns of a new table, by role.
type layout struct{ partition, clustering, others []*schema.Column }

// layoutOf returns a table's layout, in slices that the caller may change.
func layoutOf(table *schema.Table) layout {
	return layout{slices.Clone(table.PartitionKey), slices.Clone(table.Clustering), slices.Clone(valueColumns(table))}
}

// valueColumns returns the static and regular columns.
func valueColumns(table *schema.Table) []*schema.Column {
	return table.Columns[len(table.PartitionKey)+len(table.Clustering):]
}

// derive returns a new table, named after an old one.
func (p *pass) derive(old *schema.Table, suffix string, l layout) *schema.Table {
	return old.Derive(p.freshName(p.keyspaceOf(old), old.Name, suffix), l.partition, l.clustering, l.others)
}

// isWritable reports whether CQL can create a table. It cannot name the column that stands for Thrift's super columns.
func isWritable(table *schema.Table) bool { return table.Column("") == nil }

// copySteps says how to fill a new table. How says what happens to the rows on the way, and may be empty.
func copySteps(old, table *schema.Table, how string) string {
	if how != "" {
		how = ", " + how
	}
	first, manner := "-- 1. Give it any other options of the old table, and have the application write to both.\n", "keeping write times and TTLs"
	if old.IsCounter {
		first, manner = "-- 1. Pause the writes, since a counter cannot be copied while it changes.\n", "exactly once"
	}
	return first + comment("2. Copy "+old.String()+" into "+table.String()+", "+manner+" (dsbulk unload, then load)"+how+".")
}

// replacement returns the fix that puts a new table in the place of an old one. Reads says how queries change, and may be empty.
func (p *pass) replacement(old, table *schema.Table, how, reads string) string {
	if !isWritable(table) {
		return ""
	}
	last := "3. Compare the two, move the reads, and only then drop the old table."
	if len(p.indexesOn(old))+len(p.keyspaceOf(old).ViewsOn(old.Name)) > 0 {
		last = "3. Compare the two, make the indexes and views again, move the reads, and only then drop the old table."
	}
	return createTable(table) + copySteps(old, table, how) + comment(last+"\n"+reads)
}

// cure is a better type for a column, with the CREATE TYPE statements that it needs.
type cure struct {
	column *schema.Column
	better *cql.Type
	types  string
}

// retype returns the fix that gives columns better types. The cures are in the order of the table's columns.
func (p *pass) retype(old *schema.Table, cures []cure) string {
	onlyFreezes := cures[0].better.Equal(cures[0].column.Type)
	l := layoutOf(old)
	var names []string
	var types strings.Builder
	for _, role := range [][]*schema.Column{l.partition, l.clustering, l.others} {
		for i, column := range role {
			if len(cures) > 0 && cures[0].column == column {
				changed := *column
				changed.Type, role[i] = cures[0].better, &changed
				types.WriteString(cures[0].types)
				names, cures = append(names, cql.QuoteName(column.Name)), cures[1:]
			}
		}
	}
	if onlyFreezes {
		return p.replacement(old, p.derive(old, "frozen", l), "", "A frozen value is written whole: keep "+list(names)+" unfrozen if any write changes only a part.")
	}
	return types.String() + p.replacement(old, p.derive(old, "typed", l), "converting "+list(names), "Keep the old type if any value does not convert exactly.")
}

// bucket is a column to add to a partition key.
type bucket struct {
	*schema.Column
	// how says where its value comes from, and reads what queries must then do.
	how, reads string
}

// shards is the number of partitions that a shard column makes of one, unless a measurement asks for more.
const shards = 16

// timeBucket returns a bucket for each period, such as "month", of a column that holds a time.
func timeBucket(table *schema.Table, of *schema.Column, period string) bucket {
	t := cql.Date
	if period == "hour" {
		t = cql.Timestamp
	}
	column := newColumn(table, period, t)
	return bucket{
		Column: column,
		how:    fmt.Sprintf("setting %s to the start of the %s of %s", column.Name, period, cql.QuoteName(of.Name)),
		reads:  fmt.Sprintf("A query then names each %s that it covers.", period),
	}
}

// shardBucket returns a bucket that spreads rows by the hash of a column.
func shardBucket(table *schema.Table, of *schema.Column, n int) bucket {
	column := newColumn(table, "shard", cql.Int)
	name := cql.QuoteName(of.Name)
	return bucket{
		Column: column,
		how:    fmt.Sprintf("setting %s to a hash of %s, modulo %d", column.Name, name, n),
		reads:  fmt.Sprintf("A query that gives %s then reads one shard; any other reads all %d and merges them.", name, n),
	}
}

// seriesColumn returns the time that orders a table's partitions, or nil if there is none or they are already bucketed by it.
func seriesColumn(table *schema.Table) *schema.Column {
	if first := table.Clustering[0]; holdsTime(first) && !slices.ContainsFunc(table.PartitionKey, isTimeBucket) {
		return first
	}
	return nil
}

// shardColumn returns the first clustering column that is likely to have many values.
func shardColumn(table *schema.Table) *schema.Column {
	for _, column := range table.Clustering {
		if words := wordsOf(column.Name); !hasFewValues(column) && !endsWith(words, "type", "kind", "status", "role") {
			return column
		}
	}
	return table.Clustering[len(table.Clustering)-1]
}

// splitInto returns the fix that cuts a table's partitions into at least so many parts, or nothing if there is none.
func (p *pass) splitInto(table *schema.Table, parts int) string {
	if table == nil || len(table.Clustering) == 0 || p.isView(table) {
		return ""
	}
	// A time bucket alone would leave a table with few keys as hot as before.
	if series := seriesColumn(table); series != nil && !hasFewPartitions(table) {
		b := timeBucket(table, series, periodFor(parts))
		b.reads += " The period suits a partition that took a year to fill; shorten it for a younger one."
		return p.split(table, b)
	}
	return p.split(table, shardBucket(table, shardColumn(table), max(parts, shards)))
}

// split returns the fix that adds a bucket to a table's partition key.
func (p *pass) split(old *schema.Table, b bucket) string {
	l := layoutOf(old)
	l.partition = append(l.partition, b.Column)
	if old.HasStatic {
		b.reads += "\nEach bucket has its own static columns: write them to all, or move them to a table of their own."
	}
	return p.replacement(old, p.derive(old, "by_"+b.Name, l), b.how, b.reads)
}

// elementLayout returns a layout with a row for each element of a collection, and the columns that hold the element.
func elementLayout(table *schema.Table, collection *schema.Column) (l layout, how string) {
	l = layoutOf(table)
	if l.others = nil; collection.Kind == schema.Static {
		l.clustering = nil
	}
	part := func(suffix string, t *cql.Type) *schema.Column {
		return newColumn(table, collection.Name+"_"+suffix, t.Freeze())
	}
	switch params := collection.Type.Params; collection.Type.Kind {
	case cql.KindSet:
		l.clustering = append(l.clustering, part("element", params[0]))
	case cql.KindMap:
		l.clustering, l.others = append(l.clustering, part("key", params[0])), append(l.others, part("value", params[1]))
	default:
		l.clustering, l.others = append(l.clustering, part("position", cql.Int)), append(l.others, part("element", params[0]))
	}
	return l, "as one row for each element of " + cql.QuoteName(collection.Name)
}

// extraction returns the fix that moves one column into a table of its own.
func (p *pass) extraction(old *schema.Table, column *schema.Column, l layout, how string) string {
	table := p.derive(old, column.Name, l)
	return createTable(table) + copySteps(old, table, how) +
		comment("3. Compare the two, move the reads, and only then drop the column "+cql.QuoteName(column.Name)+".")
}
