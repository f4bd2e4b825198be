package syntax

// SchemaChange is a Statement that changes the catalog.
type SchemaChange interface {
	Statement
	schemaChange()
}

// Option is name = value after WITH. Value is a *Literal, or a *MapLiteral of
// literals, which may be empty. A bare word is given as a string literal.
type Option struct {
	Span
	Name  Name
	Value Expr
}

// CreateKeyspace is CREATE KEYSPACE.
type CreateKeyspace struct {
	Span
	IfNotExists bool
	Name        Name
	Options     []Option
}

// AlterKeyspace is ALTER KEYSPACE.
type AlterKeyspace struct {
	Span
	IfExists bool
	Name     Name
	Options  []Option
}

// ColumnDef declares a column of a table or a field of a type.
type ColumnDef struct {
	Span
	Name   Name
	Type   *Type
	Static bool
	// Mask is the function after MASKED WITH, or nil.
	Mask *Call
}

// PrimaryKey is a PRIMARY KEY clause, or the whole definition of a column that ends in those words.
type PrimaryKey struct {
	Span
	Partition, Clustering []Name
}

// TableOptions is the WITH clause of a table or view.
type TableOptions struct {
	Options         []Option
	ClusteringOrder []Ordering
	CompactStorage  bool
}

// CreateTable is CREATE TABLE. A valid one has exactly one of Keys.
type CreateTable struct {
	Span
	IfNotExists bool
	Name        QualifiedName
	Columns     []ColumnDef
	Keys        []PrimaryKey
	TableOptions
}

// AlterAction is what an ALTER TABLE or ALTER TYPE does.
type AlterAction uint8

// The actions. A type has only the first three.
const (
	AddColumns AlterAction = iota
	RenameColumns
	AlterColumnType
	DropColumns
	SetOptions
	AlterColumnMask
	DropCompactStorage
)

// Rename is from TO to.
type Rename struct{ From, To Name }

// Alteration is the part of ALTER TABLE and ALTER TYPE after the name.
type Alteration struct {
	Action AlterAction
	// Lenient is the action's own IF EXISTS or IF NOT EXISTS.
	Lenient bool
	// Columns are those added, altered or dropped. Dropped ones have no Type.
	Columns []ColumnDef
	Renames []Rename
	Options []Option
	// Timestamp is the integer after DROP ... USING TIMESTAMP, or nil.
	Timestamp *Literal
}

// AlterTable is ALTER TABLE.
type AlterTable struct {
	Span
	IfExists bool
	Name     QualifiedName
	Alteration
}

// CreateType is CREATE TYPE.
type CreateType struct {
	Span
	IfNotExists bool
	Name        QualifiedName
	Fields      []ColumnDef
}

// AlterType is ALTER TYPE.
type AlterType struct {
	Span
	IfExists bool
	Name     QualifiedName
	Alteration
}

// ObjectKind is a kind of thing in a schema.
type ObjectKind uint8

// The kinds of object. AnyObject is for DESCRIBE with only a name.
const (
	AnyObject ObjectKind = iota
	KeyspaceObject
	TableObject
	TypeObject
	IndexObject
	ViewObject
	FunctionObject
	AggregateObject
)

// Drop is DROP of any object. A keyspace's name is in Name.Name.
type Drop struct {
	Span
	Kind     ObjectKind
	IfExists bool
	Name     QualifiedName
}

// Truncate is TRUNCATE. It is a schema change because it gives the table new storage.
type Truncate struct {
	Span
	Table QualifiedName
}

// DescribeForm is what a Describe asks for.
type DescribeForm uint8

// The forms: one object, the names of all of a kind, [FULL] SCHEMA, and CLUSTER.
const (
	DescribeObject DescribeForm = iota
	DescribeNames
	DescribeSchema
	DescribeCluster
)

// Describe is DESCRIBE or DESC. A keyspace's name is in Name.Name, which is empty for the current one.
type Describe struct {
	Span
	Form DescribeForm
	Kind ObjectKind
	Name QualifiedName
	// Full is FULL SCHEMA, Only is ONLY KEYSPACE, and Internals is WITH INTERNALS.
	Full, Only, Internals bool
}

func (*CreateKeyspace) statement() {}
func (*AlterKeyspace) statement()  {}
func (*CreateTable) statement()    {}
func (*AlterTable) statement()     {}
func (*CreateType) statement()     {}
func (*AlterType) statement()      {}
func (*Drop) statement()           {}
func (*Truncate) statement()       {}
func (*Describe) statement()       {}

func (*CreateKeyspace) schemaChange() {}
func (*AlterKeyspace) schemaChange()  {}
func (*CreateTable) schemaChange()    {}
func (*AlterTable) schemaChange()     {}
func (*CreateType) schemaChange()     {}
func (*AlterType) schemaChange()      {}
func (*Drop) schemaChange()           {}
func (*Truncate) schemaChange()       {}
