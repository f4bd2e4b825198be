package syntax

import (
	"fmt"

	"github.com/sibyldb/sibyl/internal/cql"
)

// Dialect is a variety of CQL other than Cassandra 5.0's.
type Dialect uint8

// The dialects. NoDialect is for a mistake whose meaning is plain, which every engine refuses.
const (
	NoDialect Dialect = iota
	OtherCassandra
	DSE
	Scylla
)

// Extension is a part of a statement that Cassandra 5.0 would refuse.
type Extension struct {
	Span
	Dialect Dialect
	// What names the construct or, for NoDialect, says what is wrong.
	What string
}

// Fault is an error with the part of a statement that it is about.
type Fault struct {
	Span
	Err error
}

func (f *Fault) Error() string { return f.Err.Error() }

func (f *Fault) Unwrap() error { return f.Err }

// ParseLenient is Parse for CQL that is reviewed rather than run. It also reads other dialects, whose
// constructs it lists, and takes Python's %s and %(name)s for bind markers. An error is a *Fault. The
// statement is then nil, or has only what came before the fault, such as its name.
func ParseLenient(text string) (Statement, []Extension, error) {
	p := newParser(text)
	p.lenient = true
	stmt := p.whole()
	if p.unsupported != nil {
		stmt = p.unsupported
	}
	return stmt, p.extensions, p.err
}

// extend notes that what was read from start on belongs to a dialect.
func (p *parser) extend(dialect Dialect, start int, what string) {
	if !p.stopped() {
		p.extensions = append(p.extensions, Extension{Span: p.span(start), Dialect: dialect, What: what})
	}
}

// skipUntil passes over tokens up to one of the given ones, or to the end.
func (p *parser) skipUntil(texts ...string) {
	for p.tok.kind != endToken && !p.tok.isAny(texts...) {
		p.advance()
	}
}

// foreignStatement reads a statement that only another engine has. It returns nil if none is there.
func (p *parser) foreignStatement() Statement {
	switch next := p.after(p.tok); {
	case next.is("SEARCH") && p.tok.isAny("CREATE", "ALTER", "DROP", "RELOAD", "REBUILD", "COMMIT"):
		return p.searchIndex()
	case p.tok.isAny("RESTRICT", "UNRESTRICT"):
		return p.passOver(DSE, "restrictions on access")
	case p.tok.is("PRUNE"):
		return p.passOver(Scylla, "pruning of views")
	case next.isAny("SERVICE", "SERVICE_LEVEL") && p.tok.isAny("CREATE", "ALTER", "DROP", "ATTACH", "DETACH", "LIST"):
		return p.passOver(Scylla, "service levels")
	}
	return nil
}

// passOver makes the statement an Unsupported of a dialect.
func (p *parser) passOver(dialect Dialect, feature string) Statement {
	start := p.tok.Start
	p.advance()
	p.extend(dialect, start, feature)
	return p.refuse(feature)
}

// acceptTimeout reads TIMEOUT and its value, in a USING clause.
func (p *parser) acceptTimeout() bool {
	start := p.tok.Start
	if !p.lenient || !p.accept("TIMEOUT") {
		return false
	}
	p.literalOrMarker(cql.DurationLiteral, "a duration")
	p.extend(Scylla, start, "USING TIMEOUT")
	return true
}

// scyllaClauses reads what may end ScyllaDB's SELECT and TRUNCATE.
func (p *parser) scyllaClauses() {
	if !p.lenient {
		return
	}
	if start := p.tok.Start; p.acceptPhrase("BYPASS", "CACHE") {
		p.extend(Scylla, start, "BYPASS CACHE")
	}
	if p.nextIs("TIMEOUT") && p.accept("USING") {
		p.acceptTimeout()
	}
}

func (p *parser) atGraphLabel(t token) bool {
	if !p.lenient || !t.isAny("VERTEX", "EDGE") {
		return false
	}
	next := p.after(t)
	return next.is("LABEL")
}

// graphLabel passes over DSE Graph's VERTEX LABEL or EDGE LABEL clause.
func (p *parser) graphLabel() {
	start := p.tok.Start
	p.skipUntil("AND")
	p.extend(DSE, start, "a graph label")
}

// reservedKeyspace reads a reserved word where it can only be meant as a keyspace's name.
func (p *parser) reservedKeyspace() (Name, bool) {
	text, isName := p.tok.name()
	if !p.lenient || isName || p.tok.kind != wordToken {
		return Name{}, false
	}
	if next := p.after(p.tok); !next.isAny(".", "WITH") && next.kind != endToken {
		return Name{}, false
	}
	name := Name{Span: p.tok.Span, Text: text}
	p.advance()
	p.extend(NoDialect, name.Start, fmt.Sprintf("%s is a reserved word, and is a name only in double quotes", text))
	return name, true
}

// pythonMarker reads %s or %(name)s, and returns the name.
func (p *parser) pythonMarker() (name string) {
	p.expect("%")
	if p.accept("(") {
		name = p.tok.text
		p.advance()
		p.expect(")")
	}
	p.expect("s")
	return name
}
