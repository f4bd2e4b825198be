package cql

// LiteralKind is the lexical form of a constant.
type LiteralKind uint8

// The forms of a constant. NaN and Infinity are floats.
const (
	NullLiteral LiteralKind = iota
	StringLiteral
	IntegerLiteral
	FloatLiteral
	BooleanLiteral
	UUIDLiteral
	HexLiteral
	DurationLiteral
)
