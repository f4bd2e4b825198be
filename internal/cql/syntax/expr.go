package syntax

import "github.com/sibyldb/sibyl/internal/cql"

// Span is a stretch of the source, in bytes: Start is in it and End is not.
type Span struct{ Start, End int }

// Source returns s, so that each node that embeds a Span is a Node.
func (s Span) Source() Span { return s }

// Node is any part of a syntax tree.
type Node interface{ Source() Span }

// Name is an identifier, in lower case unless it was quoted.
type Name struct {
	Span
	Text string
}

// QualifiedName names an object in a keyspace. Keyspace is empty where it was left out.
type QualifiedName struct {
	Span
	Keyspace, Name string
}

// Type is a type as written.
type Type struct {
	Span
	Kind cql.Kind
	// Frozen is set where frozen<> stood directly around the type.
	Frozen    bool
	Params    []*Type
	Dimension int
	// UserType is the name of a cql.KindUDT.
	UserType QualifiedName
	// Class is the Java class of a custom type, written as a string. Kind is then unused.
	Class string
}

// Expr is a term or a selector. Only selectors hold Field, Element and Slice,
// and ColumnRef other than as the key of a MapLiteral.
type Expr interface {
	Node
	expr()
}

// Literal is a constant or null. Text is as written, without a string's quotes and escapes.
type Literal struct {
	Span
	Kind cql.LiteralKind
	Text string
}

// Marker is ? or :name. Index counts a statement's markers from 0, in the order written.
type Marker struct {
	Span
	Index int
	Name  string
}

// ColumnRef is a column's name.
type ColumnRef struct{ Name }

// ListLiteral is [a, b]: a list or a vector.
type ListLiteral struct {
	Span
	Elements []Expr
}

// SetLiteral is {a, b}, or {}, which is also the empty map.
type SetLiteral struct {
	Span
	Elements []Expr
}

// MapLiteral is {k: v}. Where every key is a ColumnRef it may be a user type's fields.
type MapLiteral struct {
	Span
	Keys, Values []Expr
}

// TupleLiteral is (a, b). With one element it may be mere parentheses.
type TupleLiteral struct {
	Span
	Elements []Expr
}

// TypeHint is (type) value.
type TypeHint struct {
	Span
	Type  *Type
	Value Expr
}

// Cast is CAST(value AS type).
type Cast struct {
	Span
	Value Expr
	Type  *Type
}

// Call is function(args), including token, writetime and ttl. Star marks count(*).
type Call struct {
	Span
	Function QualifiedName
	Args     []Expr
	Star     bool
}

// Arithmetic is left op right, where Op is one of + - * / %.
type Arithmetic struct {
	Span
	Op          byte
	Left, Right Expr
}

// Negation is -value.
type Negation struct {
	Span
	Value Expr
}

// Field is of.field.
type Field struct {
	Span
	Of    Expr
	Field Name
}

// Element is of[key].
type Element struct {
	Span
	Of, Key Expr
}

// Slice is of[from..to]. An open end is nil.
type Slice struct {
	Span
	Of, From, To Expr
}

func (*Literal) expr()      {}
func (*Marker) expr()       {}
func (*ColumnRef) expr()    {}
func (*ListLiteral) expr()  {}
func (*SetLiteral) expr()   {}
func (*MapLiteral) expr()   {}
func (*TupleLiteral) expr() {}
func (*TypeHint) expr()     {}
func (*Cast) expr()         {}
func (*Call) expr()         {}
func (*Arithmetic) expr()   {}
func (*Negation) expr()     {}
func (*Field) expr()        {}
func (*Element) expr()      {}
func (*Slice) expr()        {}
