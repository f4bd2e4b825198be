package system

import (
	"context"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/stats"
)

// tablesAtOnce is how many tables have their rows made together.
const tablesAtOnce = 32

// IsMeasured reports whether a system table is one of statistics, which Measure reads in place of Read.
func IsMeasured(table *schema.Table) bool {
	return table.Keyspace == "system_views" || table.Keyspace == "system" && tableViews[table.Name].add != nil
}

// Measure answers a read of a table of statistics. It looks only at the tables that the read reaches, and may take a second or two.
func Measure(ctx context.Context, node *Node, state *metadata.State, table *schema.Table, read *mutation.Read, visitor mutation.Visitor) error {
	if table.Name == "gossip_info" {
		m := measuring{newBuilder(table, read.Keys, node.Started), node, state}
		m.addMembers(node.Members(ctx))
		return read.Replay(m.finish(), visitor)
	}
	f := &filler{Visitor: visitor, ctx: ctx, node: node, state: state, table: table, read: read, stored: map[string][]*schema.Table{}}
	var keyspaces []*mutation.Partition
	for stored := range stats.Measured(state.Catalog) {
		if f.stored[stored.Keyspace] == nil {
			keyspaces = append(keyspaces, &mutation.Partition{Key: table.Key([][]byte{[]byte(stored.Keyspace)})})
		}
		f.stored[stored.Keyspace] = append(f.stored[stored.Keyspace], stored)
	}
	slices.SortFunc(keyspaces, func(a, b *mutation.Partition) int { return a.Key.Compare(b.Key) })
	return read.Replay(keyspaces, f)
}

// filler is given an empty partition for each keyspace, and makes its rows on the way to a Visitor, for as long as that takes them.
type filler struct {
	mutation.Visitor
	ctx    context.Context
	node   *Node
	state  *metadata.State
	table  *schema.Table
	read   *mutation.Read
	stored map[string][]*schema.Table
	key    mutation.Key
}

func (f *filler) Begin(key mutation.Key, deletion mutation.Version, static *mutation.Row) error {
	f.key = key
	return f.Visitor.Begin(key, deletion, static)
}

func (f *filler) End() error {
	tables := slices.DeleteFunc(slices.Clone(f.stored[string(f.key.Bytes)]), func(t *schema.Table) bool {
		return !f.reaches(mutation.Prefix(f.table.AppendRowKey(nil, [][]byte{[]byte(t.Name)})))
	})
	if slices.SortFunc(tables, func(a, b *schema.Table) int { return strings.Compare(a.Name, b.Name) }); f.read.Reversed {
		slices.Reverse(tables)
	}
	for some := range slices.Chunk(tables, tablesAtOnce) {
		rows, err := f.rowsOf(some)
		for i := 0; i < len(rows) && err == nil; i++ {
			if f.reaches(mutation.Point(rows[i].Key)) {
				err = f.Row(&rows[i])
			}
		}
		if err != nil {
			return err
		}
	}
	return f.Visitor.End()
}

// reaches reports whether the read asks for any of some rows in the present partition.
func (f *filler) reaches(rows mutation.Slice) bool {
	if f.read.Resumes(f.key) {
		rows = rows.Intersect(f.read.Resume.Rest)
	}
	return slices.ContainsFunc(f.read.Slices, func(asked mutation.Slice) bool { return !rows.Intersect(asked).IsEmpty() })
}

// rowsOf returns the rows about some tables of one keyspace, in the read's order.
func (f *filler) rowsOf(tables []*schema.Table) (rows []mutation.Row, err error) {
	view, m := tableViews[f.table.Name], measuring{newBuilder(f.table, nil, f.node.Started), f.node, f.state}
	if view.ofPartitions {
		if err := f.node.Stats.Refresh(f.ctx, tables); err != nil {
			return nil, err
		}
	}
	figures, err := f.node.Stats.Tables(tables)
	for i := range figures {
		if t := &figures[i]; t.Partitions != nil || !view.ofPartitions {
			view.add(m, t)
		}
	}
	for _, partition := range m.finish() {
		rows = partition.Rows
	}
	if f.read.Reversed {
		slices.Reverse(rows)
	}
	return rows, err
}
