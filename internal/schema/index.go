package schema

// IndexKind is the implementation behind an index.
type IndexKind uint8

// The kinds of index. Legacy is what CREATE INDEX makes without USING, which on ScyllaDB is a global index.
const (
	Legacy IndexKind = iota
	SAI
	SASI
	ScyllaLocal
	OtherCustom
)

// IndexPart is what an index takes from its column.
type IndexPart uint8

// The parts. Whole is for all but collections: Full is a frozen one, and the others are parts of one that is not.
const (
	Whole IndexPart = iota
	Keys
	Values
	Entries
	Full
)

// IndexTarget is a column that an index covers.
type IndexTarget struct {
	Column string
	Part   IndexPart
}

// Index is a secondary index.
type Index struct {
	// Table is the name of the indexed table, which is in the index's keyspace.
	Name, Table string
	Kind        IndexKind
	// Class is what follows USING, as written.
	Class string
	// Targets has one entry, except that an OtherCustom index may have any number.
	Targets []IndexTarget
	Options map[string]string
}
