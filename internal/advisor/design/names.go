package design

import (
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/schema"
)

// String returns o as findings name it.
func (o object) String() string { return strings.Trim(o.keyspace+"."+o.name, ".") }

// nameOf returns the name of what a statement creates, changes or reads, or for an index that of its table.
// It is the tree's own, except that for a keyspace or where there is none it is a new one.
func nameOf(tree syntax.Statement) *syntax.QualifiedName {
	switch tree := tree.(type) {
	case *syntax.CreateKeyspace:
		return &syntax.QualifiedName{Span: tree.Name.Span, Name: tree.Name.Text}
	case *syntax.AlterKeyspace:
		return &syntax.QualifiedName{Span: tree.Name.Span, Name: tree.Name.Text}
	case *syntax.CreateTable:
		return &tree.Name
	case *syntax.AlterTable:
		return &tree.Name
	case *syntax.CreateType:
		return &tree.Name
	case *syntax.AlterType:
		return &tree.Name
	case *syntax.CreateView:
		return &tree.Name
	case *syntax.AlterView:
		return &tree.Name
	case *syntax.Drop:
		return &tree.Name
	case *syntax.CreateIndex:
		return &tree.Table
	case *syntax.SearchIndex:
		return &tree.Table
	case *syntax.Select:
		return &tree.Table
	case *syntax.Insert:
		return &tree.Table
	case *syntax.Update:
		return &tree.Table
	case *syntax.Delete:
		return &tree.Table
	}
	return &syntax.QualifiedName{}
}

// kindOf returns the kind of object that nameOf names.
func kindOf(tree syntax.Statement) syntax.ObjectKind {
	switch tree := tree.(type) {
	case *syntax.CreateKeyspace, *syntax.AlterKeyspace:
		return syntax.KeyspaceObject
	case *syntax.CreateType, *syntax.AlterType:
		return syntax.TypeObject
	case *syntax.Drop:
		if tree.Kind != syntax.ViewObject {
			return tree.Kind
		}
	}
	return syntax.TableObject
}

// subject returns what a statement is about.
func (b *builder) subject(s *statement) object { return b.subjectOf(s, s.tree) }

// subjectOf returns what a statement, or one in its batch, is about.
func (b *builder) subjectOf(s *statement, tree syntax.Statement) object {
	name, kind := nameOf(tree), kindOf(tree)
	switch {
	case name.Name == "":
		return object{}
	case kind == syntax.KeyspaceObject:
		return object{kind: kind, keyspace: name.Name}
	}
	about := object{kind, name.Keyspace, name.Name}
	switch tree := tree.(type) {
	case *syntax.CreateTable, *syntax.CreateType:
		if about.keyspace == "" {
			about.keyspace = b.defaultKeyspace(s)
		}
	case *syntax.CreateView:
		if about.keyspace == "" {
			about.keyspace = b.locate(s, object{kind, tree.Base.Keyspace, tree.Base.Name})
		}
	default:
		about.keyspace = b.locate(s, about)
	}
	return about
}

// defaultKeyspace returns the keyspace for a name that has none. Scripts that
// create one keyspace and never USE it are run by tools that connect to it.
func (b *builder) defaultKeyspace(s *statement) string {
	if s.use.keyspace == "" && b.createdCount == 1 && sameFolder(b.created.file, s.file) {
		return b.created.keyspace
	}
	return s.use.keyspace
}

// locate returns the keyspace of an object that should exist. An application's
// schema and its queries often differ in whether they name the keyspace.
func (b *builder) locate(s *statement, o object) string {
	chosen := o.keyspace != "" || s.use.file == s.file
	if o.keyspace == "" {
		o.keyspace = b.defaultKeyspace(s)
	}
	if b.exists(o) || b.failed[o] {
		return o.keyspace
	}
	if bare := (object{o.kind, "", o.name}); b.exists(bare) || b.failed[bare] {
		return ""
	}
	homes := slices.DeleteFunc(slices.Clone(b.homes[o.name]), func(keyspace string) bool {
		return !b.exists(object{o.kind, keyspace, o.name})
	})
	if !chosen && len(homes) == 1 {
		return homes[0]
	}
	return o.keyspace
}

func (b *builder) exists(o object) bool {
	keyspace := b.Catalog.Keyspace(o.keyspace)
	switch {
	case keyspace == nil:
		return false
	case o.kind == syntax.KeyspaceObject:
		return true
	case o.kind == syntax.TypeObject:
		return keyspace.Type(o.name) != nil
	case o.kind == syntax.IndexObject:
		return keyspace.Index(o.name) != nil
	}
	return b.table(o) != nil
}

// table returns the named table, or the table of the named view, or nil.
func (d *Design) table(o object) *schema.Table {
	table, _ := d.Catalog.Table(syntax.QualifiedName{Keyspace: o.keyspace, Name: o.name}, "")
	return table
}

// needs returns the objects that a statement cannot do without.
func needs(tree syntax.Statement, about object) []object {
	var needed []object
	var addTypes func(*syntax.Type)
	addTypes = func(t *syntax.Type) {
		if t.Kind == cql.KindUDT {
			needed = append(needed, object{syntax.TypeObject, about.keyspace, t.UserType.Name})
		}
		for _, param := range t.Params {
			addTypes(param)
		}
	}
	switch tree := tree.(type) {
	case *syntax.CreateKeyspace, *syntax.CreateTable, *syntax.CreateType:
	case *syntax.CreateView:
		needed = append(needed, object{syntax.TableObject, about.keyspace, tree.Base.Name})
	default:
		needed = append(needed, about)
	}
	for _, column := range columnsOf(tree) {
		if column.Type != nil {
			addTypes(column.Type)
		}
	}
	return needed
}

// columnsOf returns the columns or fields that a statement declares, alters or drops.
func columnsOf(tree syntax.Statement) []syntax.ColumnDef {
	switch tree := tree.(type) {
	case *syntax.CreateTable:
		return tree.Columns
	case *syntax.CreateType:
		return tree.Fields
	case *syntax.AlterTable:
		return tree.Columns
	case *syntax.AlterType:
		return tree.Columns
	}
	return nil
}

// optionsOf returns the options in a statement's tree, or a new empty list.
func optionsOf(tree syntax.Statement) *[]syntax.Option {
	switch tree := tree.(type) {
	case *syntax.CreateKeyspace:
		return &tree.Options
	case *syntax.AlterKeyspace:
		return &tree.Options
	case *syntax.CreateTable:
		return &tree.Options
	case *syntax.AlterTable:
		return &tree.Options
	case *syntax.CreateView:
		return &tree.Options
	case *syntax.AlterView:
		return &tree.Options
	}
	return new([]syntax.Option)
}
