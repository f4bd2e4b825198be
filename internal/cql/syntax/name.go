package syntax

import (
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// unreservedKeywords are, with the names of the native types, the keywords that can also be names.
const unreservedKeywords = `access aggregate aggregates all ann as called cast cidrs cluster clustering
	columnfamilies compact contains count custom datacenters default distinct exists filtering finalfunc
	frozen function functions group hashed identity initcond input internals json key keys keyspaces language
	like list login map masked maxwritetime mbean mbeans nologin nosuperuser only options partition password
	per permission permissions replace returns role roles select_masked sfunc static storage stype superuser
	tables trigger ttl tuple type types unmask unset user users values vector writetime`

// reservedTypeNames are kept for native types to come.
const reservedTypeNames = "bitstring byte complex enum interval macaddr"

// name returns the name that t is, if it is one.
func (t *token) name() (string, bool) {
	if t.kind == wordToken {
		text := strings.ToLower(t.text)
		return text, !cql.IsReserved(text)
	}
	return t.text, t.kind == quotedToken && t.text != ""
}

func (t *token) isName() bool {
	_, ok := t.name()
	return ok
}

// isOperatorWord reports whether t is a keyword that may name a column, but no function or type.
func (t *token) isOperatorWord() bool {
	return t.isAny("ttl", "writetime", "maxwritetime", "cast", "json", "distinct")
}

func (t *token) isFunctionName() bool {
	return t.is("token") || t.isName() && !t.isOperatorWord() && !t.is("key")
}

func (t *token) isUserTypeName() bool {
	return t.isName() && !t.isOperatorWord() && !t.is("count") && t.nativeType() == nil
}

func (t *token) nativeType() *cql.Type {
	if t.kind != wordToken {
		return nil
	}
	return cql.Native(strings.ToLower(t.text))
}

// name reads a name. what describes it for an error.
func (p *parser) name(what string) Name {
	text, ok := p.tok.name()
	if !ok {
		p.expectedName(what)
	}
	name := Name{Span: p.tok.Span, Text: text}
	p.advance()
	return name
}

func (p *parser) expectedName(what string) {
	if p.tok.kind == wordToken && !p.tok.isName() {
		what += " (a reserved word is a name only in double quotes)"
	}
	p.expected(what)
}

// columnName reads the name of a column that is declared or changed.
func (p *parser) columnName() Name { return p.name("a column name") }

// column reads the name of a column that is used. It may be "", as in tables that were made through Thrift.
func (p *parser) column() Name {
	if p.tok.kind == quotedToken && p.tok.text == "" {
		defer p.advance()
		return Name{Span: p.tok.Span}
	}
	return p.columnName()
}

func (p *parser) fieldName() Name { return p.name("a field name") }

func (p *parser) keyspaceName() Name {
	p.refuseMarker("keyspace")
	if name, ok := p.reservedKeyspace(); ok {
		return name
	}
	return p.name("a keyspace name")
}

func (p *parser) refuseMarker(object string) {
	if p.tok.is("?") {
		p.fail(p.tok.Start, "Bind variables cannot be used for %s names", object)
	}
}

// qualified reads [keyspace.]name, where last reads the name.
func (p *parser) qualified(last func() string) QualifiedName {
	var name QualifiedName
	start := p.tok.Start
	if p.nextIs(".") {
		name.Keyspace = p.keyspaceName().Text
		p.advance()
	}
	name.Name = last()
	name.Span = p.span(start)
	return name
}

func (p *parser) tableName() QualifiedName {
	return p.qualified(func() string {
		p.refuseMarker("table")
		return p.name("a table name").Text
	})
}

func (p *parser) indexName() QualifiedName {
	return p.qualified(func() string {
		p.refuseMarker("index")
		return p.name("an index name").Text
	})
}

func (p *parser) functionName() QualifiedName {
	return p.qualified(func() string {
		if p.accept("token") {
			return "token"
		}
		if !p.tok.isFunctionName() {
			p.expectedName("a function name")
		}
		return p.name("a function name").Text
	})
}

func (p *parser) userTypeName() QualifiedName {
	return p.qualified(func() string {
		const what = "the name of a user type"
		if !p.tok.isUserTypeName() {
			p.expectedName(what)
		}
		if p.tok.kind == wordToken && isOneOf(p.tok.text, reservedTypeNames) {
			p.fail(p.tok.Start, "Invalid (reserved) user type name %s", p.tok.text)
		}
		return p.name(what).Text
	})
}

// FindName returns each place where text has a name, quoted or not.
func FindName(text, name string) (spans []Span) {
	for t := scan(text, 0); !t.endsScript(); t = scan(text, t.End) {
		if found, ok := t.name(); ok && found == name {
			spans = append(spans, t.Span)
		}
	}
	return spans
}

// RenameColumn returns the text of a WHERE clause with one column's name replaced.
func RenameColumn(where, from, to string) string {
	var renamed strings.Builder
	end := 0
	for _, span := range FindName(where, from) {
		renamed.WriteString(where[end:span.Start] + cql.QuoteName(to))
		end = span.End
	}
	return renamed.String() + where[end:]
}
