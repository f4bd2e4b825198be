package design

import (
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/schema"
)

// record notes where the parts of a change were written.
func (b *builder) record(s *statement, about object, change schema.Change, options []syntax.Option) {
	switch tree := s.tree.(type) {
	case *syntax.Drop:
		b.forget(about)
		return
	case *syntax.CreateIndex:
		if change.Action != "" {
			b.recordIndex(s, tree, about)
		}
		return
	case *syntax.CreateKeyspace:
		if change.Action == "" && !b.undeclared[about.keyspace] {
			return
		}
		b.noteKeyspace(s, about)
	case *syntax.CreateTable, *syntax.CreateType, *syntax.CreateView:
		if change.Action == "" {
			return
		}
		b.addHome(about)
	}
	if about.kind == syntax.KeyspaceObject && slices.ContainsFunc(options, func(o syntax.Option) bool { return o.Name.Text == "replication" }) {
		delete(b.undeclared, about.keyspace)
	}
	if b.declarations[about] == nil || change.Action == schema.Created {
		b.declarations[about] = &declaration{name: s.source(lastName(s, nameOf(s.tree)))}
	}
	b.declarations[about].add(s, options)
}

// lastName returns the span of a name without its keyspace.
func lastName(s *statement, name *syntax.QualifiedName) syntax.Span {
	if s.text[name.End-1] == '"' {
		return syntax.Span{Start: max(name.Start, name.End-len(name.Name)-strings.Count(name.Name, `"`)-len(`""`)), End: name.End}
	}
	return syntax.Span{Start: name.End - len(name.Name), End: name.End}
}

func (b *builder) recordIndex(s *statement, tree *syntax.CreateIndex, table object) {
	indexes := b.Catalog.Keyspace(table.keyspace).IndexesOn(table.name)
	index := indexes[len(indexes)-1]
	at := tree.Name.Span
	if tree.Name.Text == "" {
		if at = tree.Table.Span; len(tree.Targets) > 0 {
			at = tree.Targets[0].Span
		}
	}
	about := object{syntax.IndexObject, table.keyspace, index.Name}
	b.declarations[about] = &declaration{name: s.source(at)}
	b.addHome(about)
	if isSearchClass(index.Class) {
		b.recordSolrIndex(s.source(at), table, index)
	}
}

// forget removes what is known of a dropped object.
func (b *builder) forget(about object) {
	delete(b.declarations, about)
	delete(b.failed, about)
	if about.kind == syntax.KeyspaceObject {
		delete(b.undeclared, about.keyspace)
	}
}

// add notes the columns and options of a statement.
func (d *declaration) add(s *statement, options []syntax.Option) {
	addColumn := func(name syntax.Name) { d.columns = append(d.columns, part{Source: s.source(name), name: name.Text}) }
	addKey := func(key syntax.PrimaryKey) {
		d.options = append(d.options, part{Source: s.source(key), name: primaryKey})
	}
	columns := columnsOf(s.tree)
	d.columns, d.options = slices.Grow(d.columns, len(columns)), slices.Grow(d.options, len(options)+1)
	for _, column := range columns {
		if column.Type != nil && !isRepeated(s.tree, d, column.Name.Text) {
			addColumn(column.Name)
		}
	}
	for _, option := range options {
		d.options = append(d.options, part{Source: s.source(option), name: option.Name.Text, value: option.Value})
	}
	var renames []syntax.Rename
	switch tree := s.tree.(type) {
	case *syntax.CreateTable:
		addKey(tree.Keys[0])
	case *syntax.CreateView:
		addKey(tree.Key)
		for _, name := range slices.Concat(tree.Key.Partition, tree.Key.Clustering) {
			addColumn(name)
		}
	case *syntax.AlterTable:
		renames = tree.Renames
	case *syntax.AlterType:
		renames = tree.Renames
	}
	for _, rename := range renames {
		addColumn(rename.To)
	}
}

// isRepeated reports whether a statement is an ADD IF NOT EXISTS of a column that is declared already.
func isRepeated(tree syntax.Statement, d *declaration, column string) bool {
	alter, ok := tree.(*syntax.AlterTable)
	return ok && alter.Lenient && find(d.columns, column).File != nil
}
