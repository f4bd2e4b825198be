package schema

import (
	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
)

// ColumnKind is a column's role in its table.
type ColumnKind uint8

// The roles of a column.
const (
	PartitionKey ColumnKind = iota
	Clustering
	Static
	Regular
)

// Column is a column of a table.
type Column struct {
	Name string
	Type *cql.Type
	Kind ColumnKind
	// Position is a key column's place in the partition key or clustering key.
	Position   int
	Descending bool
	// ID marks the stored cells of a static or regular column. IDs count from 0
	// in each table, and a name that is dropped and added again keeps its ID.
	ID mutation.ColumnID
	// DroppedAt hides cells written at or before it. It is mutation.Never for a column that was never dropped.
	DroppedAt mutation.Timestamp
}

// IsKey reports whether c is part of the primary key.
func (c *Column) IsKey() bool { return c.Kind <= Clustering }

// Table is a table's definition. A change makes a new Table, so == tells whether one changed.
type Table struct {
	Keyspace, Name string
	ID             uuid.UUID
	// Storage says where the rows are kept. TRUNCATE replaces it. It is 0 for
	// a system table, whose rows are computed when they are read.
	Storage mutation.StorageID

	// Columns are in the order of SELECT *. PartitionKey and Clustering are its first parts.
	Columns                  []*Column
	PartitionKey, Clustering []*Column
	// Dropped holds each column that was ever dropped, as it then was.
	Dropped []*Column

	HasStatic, IsCounter bool
	Options              Options

	byName map[string]*Column
	byID   []*Column
}

// Column returns the named column, or nil.
func (t *Table) Column(name string) *Column { return t.byName[name] }

// ColumnByID returns the static or regular column whose cells carry id, or nil if it is dropped.
func (t *Table) ColumnByID(id mutation.ColumnID) *Column {
	if int(id) >= len(t.byID) {
		return nil
	}
	return t.byID[id]
}

// String returns the table's qualified name as CQL.
func (t *Table) String() string { return cql.QuoteName(t.Keyspace) + "." + cql.QuoteName(t.Name) }
