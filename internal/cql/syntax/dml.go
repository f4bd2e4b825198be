package syntax

// Statement is the root of a syntax tree.
type Statement interface {
	Node
	statement()
}

// Select reads rows. Selectors is empty for *.
type Select struct {
	Span
	JSON, Distinct           bool
	Selectors                []Selector
	Table                    QualifiedName
	Where                    []Relation
	GroupBy                  []Expr
	OrderBy                  []Ordering
	PerPartitionLimit, Limit Expr
	AllowFiltering           bool
}

// Selector is one column of a result. Alias.Text is empty without AS.
type Selector struct {
	Value Expr
	Alias Name
}

// Ordering is one column of ORDER BY or CLUSTERING ORDER BY.
type Ordering struct {
	Column     Name
	Descending bool
	// Nearest is the vector after ANN OF, or nil.
	Nearest Expr
}

// Operator compares the two sides of a Relation or Condition.
type Operator uint8

// The operators.
const (
	Equal Operator = iota
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	In
	Contains
	ContainsKey
	Like
	IsNotNull
)

func (o Operator) String() string {
	return [...]string{"=", "!=", "<", "<=", ">", ">=", "IN", "CONTAINS", "CONTAINS KEY", "LIKE", "IS NOT NULL"}[o]
}

// IsRange reports whether o is one of < <= > >=.
func (o Operator) IsRange() bool { return o >= Less && o <= GreaterOrEqual }

// Comparison is an operator and its right side: Value, except that IN (a, b)
// has List and a nil Value, and IS NOT NULL has neither.
type Comparison struct {
	Op    Operator
	Value Expr
	List  []Expr
}

// RelationForm is the shape of a Relation's left side.
type RelationForm uint8

// The forms: c, c[key], (c, d) and token(c, d).
const (
	OnColumn RelationForm = iota
	OnElement
	OnTuple
	OnToken
)

// Relation is one restriction of a WHERE clause.
type Relation struct {
	Span
	Form    RelationForm
	Columns []Name
	// Key is the subscript of OnElement.
	Key Expr
	Comparison
}

// Target is what a write changes or tests: a column, column[Key] or column.Field.
type Target struct {
	Column Name
	Key    Expr
	Field  *Name
}

// Condition is one test of an IF clause.
type Condition struct {
	Span
	Target
	Comparison
}

// AssignmentOp is how an Assignment combines its value with the column.
type AssignmentOp uint8

// The forms: c = v; c = c + v or c += v; c = c - v or c -= v; and c = v + c.
const (
	Assign AssignmentOp = iota
	Add
	Subtract
	Prepend
)

// Assignment is one change of an UPDATE.
type Assignment struct {
	Span
	Target
	Op    AssignmentOp
	Value Expr
}

// Using holds USING TTL and TIMESTAMP. One that is left out is nil.
type Using struct{ TTL, Timestamp Expr }

// Insert writes one row, from Columns and Values or from JSON.
type Insert struct {
	Span
	Table   QualifiedName
	Columns []Name
	Values  []Expr
	JSON    Expr
	// DefaultUnset leaves alone the columns that JSON omits.
	DefaultUnset bool
	IfNotExists  bool
	Using        Using
}

// Update changes columns.
type Update struct {
	Span
	Table    QualifiedName
	Using    Using
	Set      []Assignment
	Where    []Relation
	If       []Condition
	IfExists bool
}

// Delete removes Targets, or whole rows when there are none.
type Delete struct {
	Span
	Targets  []Target
	Table    QualifiedName
	Using    Using
	Where    []Relation
	If       []Condition
	IfExists bool
}

// BatchKind is numbered as in the native protocol.
type BatchKind uint8

// The kinds of batch.
const (
	LoggedBatch BatchKind = iota
	UnloggedBatch
	CounterBatch
)

// Batch groups Insert, Update and Delete statements.
type Batch struct {
	Span
	Kind       BatchKind
	Using      Using
	Statements []Statement
}

// Use sets a connection's keyspace.
type Use struct {
	Span
	Keyspace Name
}

// Procedure is CALL name('argument', ...), Sibyl's own statement that carries operator commands.
type Procedure struct {
	Span
	Name Name
	Args []string
}

// Unsupported is a statement of Cassandra's that is recognised by its first words and not read further.
type Unsupported struct {
	Span
	// Name is that of the feature that it belongs to.
	Name string
}

// Refused is a statement that the server refuses by name.
type Refused interface {
	Statement
	// Feature completes "Sibyl does not support ...".
	Feature() string
}

// Feature implements Refused.
func (u *Unsupported) Feature() string { return u.Name }

func (*Select) statement()      {}
func (*Insert) statement()      {}
func (*Update) statement()      {}
func (*Delete) statement()      {}
func (*Batch) statement()       {}
func (*Use) statement()         {}
func (*Procedure) statement()   {}
func (*Unsupported) statement() {}
