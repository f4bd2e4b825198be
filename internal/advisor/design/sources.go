package design

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/schema"
)

// object names a keyspace or something in one. Tables and views share their names, so both are TableObject.
type object struct {
	kind           syntax.ObjectKind
	keyspace, name string
}

// declaration says where the parts of an object were written. Later entries override earlier ones.
type declaration struct {
	name             Source
	columns, options []part
}

// part is a column, a field or an option.
type part struct {
	Source
	name string
	// value is an option's.
	value syntax.Expr
}

func find(parts []part, name string) part {
	for _, p := range slices.Backward(parts) {
		if p.name == name {
			return p
		}
	}
	return part{}
}

// declared returns the declaration of the first kind that has the name. It is empty if there is none.
func (d *Design) declared(keyspace, name string, kinds ...syntax.ObjectKind) declaration {
	if name == "" {
		kinds = []syntax.ObjectKind{syntax.KeyspaceObject}
	}
	for _, kind := range kinds {
		if found := d.declarations[object{kind, keyspace, name}]; found != nil {
			return *found
		}
	}
	return declaration{}
}

// Where returns the name in the declaration of a keyspace, of a table, view, index or type in it,
// or of a column or field of that. It is zero if unknown. Of namesakes it takes the first in that order.
func (d *Design) Where(keyspace, name, column string) Source {
	for _, kind := range []syntax.ObjectKind{syntax.TableObject, syntax.IndexObject, syntax.TypeObject} {
		if source := d.WhereKind(kind, keyspace, name, column); source.File != nil {
			return source
		}
	}
	return Source{}
}

// WhereKind is Where for one kind of object, since a type or an index may have the name of a table.
func (d *Design) WhereKind(kind syntax.ObjectKind, keyspace, name, column string) Source {
	if kind == syntax.ViewObject {
		kind = syntax.TableObject
	}
	found := d.declared(keyspace, name, kind)
	if column == "" {
		return found.name
	}
	return find(found.columns, column).Source
}

// primaryKey is recorded among a table's options.
const primaryKey = "primary key"

// WhereOption returns the latest setting of an option of a keyspace, table or view, or its "primary key".
// It falls back to Where.
func (d *Design) WhereOption(keyspace, name, option string) Source {
	if found := find(d.declared(keyspace, name, syntax.TableObject).options, option); found.File != nil {
		return found.Source
	}
	return d.Where(keyspace, name, "")
}

// Option returns a table's scalar option as it was last written, even one that only other engines or older versions have.
func (d *Design) Option(table *schema.Table, name string) (string, bool) {
	literal, ok := find(d.declared(table.Keyspace, table.Name, syntax.TableObject).options, name).value.(*syntax.Literal)
	if !ok {
		return "", false
	}
	return literal.Text, true
}
