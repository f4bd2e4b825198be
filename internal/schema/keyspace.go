package schema

import "github.com/sibyldb/sibyl/internal/cql"

// Keyspace is a keyspace and all that it holds. A change to any of that makes a new Keyspace.
type Keyspace struct {
	Name        string
	Replication Replication
	// DurableWrites is stored and shown. Writes are synced whatever it says.
	DurableWrites bool
	// System keyspaces are built in and cannot be changed. Virtual ones are
	// those of them that system_virtual_schema lists, rather than system_schema.
	System, Virtual bool

	tables directory[*Table]
	types  directory[*cql.Type]
}

// Table returns the named table, or nil.
func (k *Keyspace) Table(name string) *Table { return k.tables.get(name) }

// Tables returns the tables, sorted by name. The caller must not change the slice.
func (k *Keyspace) Tables() []*Table { return k.tables.values }

// Type returns the named user type, not frozen, or nil.
func (k *Keyspace) Type(name string) *cql.Type { return k.types.get(name) }

// Types returns the user types, sorted by name. The caller must not change the slice.
func (k *Keyspace) Types() []*cql.Type { return k.types.values }

func (k *Keyspace) withTable(table *Table) *Keyspace {
	next := *k
	next.tables = k.tables.with(table.Name, table)
	return &next
}
