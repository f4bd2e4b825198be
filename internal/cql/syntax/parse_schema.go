package syntax

import (
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// The rules for CREATE and ALTER begin after the word for the kind of object. start is where the statement began.

func (p *parser) createKeyspace(start int) Statement {
	stmt := &CreateKeyspace{IfNotExists: p.ifNotExists(), Name: p.keyspaceName(), Options: p.options()}
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) alterKeyspace(start int) Statement {
	stmt := &AlterKeyspace{IfExists: p.ifExists(), Name: p.keyspaceName(), Options: p.options()}
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) createTable(start int) Statement {
	stmt := &CreateTable{IfNotExists: p.ifNotExists(), Name: p.tableName()}
	p.definitions(func() {
		keyStart := p.tok.Start
		if p.acceptPhrase("PRIMARY", "KEY") {
			stmt.Keys = append(stmt.Keys, p.primaryKey(keyStart))
			return
		}
		column := p.columnDef()
		stmt.Columns = append(stmt.Columns, column)
		if p.acceptPhrase("PRIMARY", "KEY") {
			stmt.Keys = append(stmt.Keys, PrimaryKey{Span: p.span(keyStart), Partition: []Name{column.Name}})
		}
	})
	if p.accept("WITH") {
		stmt.TableOptions = p.tableOptions()
	}
	stmt.Span = p.span(start)
	return stmt
}

// definitions reads the body of CREATE TABLE or TYPE, where spare commas may follow any item.
func (p *parser) definitions(item func()) {
	p.expect("(")
	item()
	for p.accept(",") {
		if !p.tok.isAny(",", ")") {
			item()
		}
	}
	p.expect(")")
}

func (p *parser) fieldDef() ColumnDef { return p.typed(p.fieldName()) }

func (p *parser) typed(name Name) ColumnDef {
	t := p.dataType()
	return ColumnDef{Span: p.span(name.Start), Name: name, Type: t}
}

func (p *parser) columnDef() ColumnDef {
	name := p.columnName
	if p.lenient {
		// DESCRIBE declares the "" of a Thrift table too.
		name = p.column
	}
	column := p.typed(name())
	column.Static = p.accept("STATIC")
	if p.acceptPhrase("MASKED", "WITH") {
		column.Mask = p.mask()
	}
	column.End = p.lastEnd
	return column
}

func (p *parser) mask() *Call {
	start := p.tok.Start
	if !p.isCall(p.tok) && p.accept("DEFAULT") {
		return &Call{Span: p.span(start), Function: QualifiedName{Span: p.span(start), Keyspace: "system", Name: "mask_default"}}
	}
	call := &Call{Function: p.functionName(), Args: enclosed(p, "(", ")", p.term)}
	call.Span = p.span(start)
	return call
}

func (p *parser) primaryKey(start int) PrimaryKey {
	p.expect("(")
	key := PrimaryKey{Partition: oneOrParenthesized(p, p.columnName)}
	if p.accept(",") {
		key.Clustering = separated(p, ",", p.columnName)
	}
	p.expect(")")
	key.Span = p.span(start)
	return key
}

func oneOrParenthesized[T any](p *parser, item func() T) []T {
	if p.tok.is("(") {
		return parenthesized(p, item)
	}
	return []T{item()}
}

func (p *parser) createType(start int) Statement {
	stmt := &CreateType{IfNotExists: p.ifNotExists(), Name: p.userTypeName()}
	p.definitions(func() { stmt.Fields = append(stmt.Fields, p.fieldDef()) })
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) alterTable(start int) Statement {
	stmt := &AlterTable{IfExists: p.ifExists(), Name: p.tableName()}
	switch {
	case p.tok.isAny("WITH", "WITHOUT", "RENAME") && p.atGraphLabel(p.after(p.tok)):
		p.graphLabel()
		stmt.Action = SetOptions
	case p.accept("ADD"):
		stmt.Alteration = Alteration{Action: AddColumns, Lenient: p.ifNotExists(), Columns: oneOrParenthesized(p, p.columnDef)}
	case p.accept("DROP"):
		stmt.Alteration = p.dropColumns()
	case p.accept("RENAME"):
		stmt.Alteration = p.renames(p.columnName)
	case p.accept("ALTER"):
		stmt.Alteration = p.alterColumn()
	case p.tok.is("WITH"):
		stmt.Alteration = Alteration{Action: SetOptions, Options: p.options()}
	default:
		p.expected("ADD, DROP, RENAME, ALTER or WITH")
	}
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) dropColumns() Alteration {
	if p.nextIs("STORAGE") && p.acceptPhrase("COMPACT", "STORAGE") {
		return Alteration{Action: DropCompactStorage}
	}
	a := Alteration{Action: DropColumns, Lenient: p.ifExists()}
	a.Columns = oneOrParenthesized(p, func() ColumnDef {
		name := p.columnName()
		return ColumnDef{Span: name.Span, Name: name}
	})
	if p.acceptPhrase("USING", "TIMESTAMP") {
		a.Timestamp, _ = p.sizedInteger(64)
	}
	return a
}

func (p *parser) renames(name func() Name) Alteration {
	return Alteration{Action: RenameColumns, Lenient: p.ifExists(), Renames: separated(p, "AND", func() Rename {
		from := name()
		p.expect("TO")
		return Rename{From: from, To: name()}
	})}
}

func (p *parser) alterColumn() Alteration {
	lenient := p.ifExists()
	column := ColumnDef{Name: p.column()}
	switch {
	case !lenient && p.tok.is("TYPE"):
		return p.newType(column.Name)
	case p.acceptPhrase("MASKED", "WITH"):
		column.Mask = p.mask()
	case !p.acceptPhrase("DROP", "MASKED"):
		p.expected("MASKED WITH or DROP MASKED")
	}
	column.Span = p.span(column.Name.Start)
	return Alteration{Action: AlterColumnMask, Lenient: lenient, Columns: []ColumnDef{column}}
}

func (p *parser) newType(name Name) Alteration {
	p.expect("TYPE")
	return Alteration{Action: AlterColumnType, Columns: []ColumnDef{p.typed(name)}}
}

func (p *parser) alterType(start int) Statement {
	stmt := &AlterType{IfExists: p.ifExists(), Name: p.userTypeName()}
	switch {
	case p.accept("ADD"):
		stmt.Alteration = Alteration{Action: AddColumns, Lenient: p.ifNotExists(), Columns: []ColumnDef{p.fieldDef()}}
	case p.accept("RENAME"):
		stmt.Alteration = p.renames(p.fieldName)
	case p.accept("ALTER"):
		stmt.Alteration = p.newType(p.fieldName())
	default:
		p.expected("ADD, RENAME or ALTER")
	}
	stmt.Span = p.span(start)
	return stmt
}

// tableOptions reads what follows WITH.
func (p *parser) tableOptions() TableOptions {
	var table TableOptions
	seen := map[string]bool{}
	for more := true; more; more = p.accept("AND") {
		switch isOption := p.nextIs("="); {
		case !isOption && p.acceptPhrase("COMPACT", "STORAGE"):
			table.CompactStorage = true
		case !isOption && p.acceptPhrase("CLUSTERING", "ORDER", "BY"):
			table.ClusteringOrder = append(table.ClusteringOrder, parenthesized(p, p.clusteringOrder)...)
		case p.atGraphLabel(p.tok):
			p.graphLabel()
		default:
			table.Options = append(table.Options, p.option(seen))
		}
	}
	return table
}

func (p *parser) clusteringOrder() Ordering {
	ordering := Ordering{Column: p.columnName(), Descending: p.accept("DESC")}
	if !ordering.Descending && !p.accept("ASC") {
		p.expected("ASC or DESC")
	}
	return ordering
}

func (p *parser) options() []Option {
	p.expect("WITH")
	seen := map[string]bool{}
	return separated(p, "AND", func() Option { return p.option(seen) })
}

// option reads name = value. seen holds the names that came before it.
func (p *parser) option(seen map[string]bool) Option {
	option := Option{Name: p.name("the name of an option")}
	p.expect("=")
	switch {
	case p.tok.is("{"):
		option.Value = p.optionMap()
	case p.tok.nativeType() != nil || p.tok.kind == wordToken && isOneOf(strings.ToLower(p.tok.text), unreservedKeywords):
		word := p.literal()
		word.Kind = cql.StringLiteral
		option.Value = word
	case p.tok.kind == literalToken && p.tok.literal != cql.NullLiteral:
		option.Value = p.literal()
	default:
		p.expected("a constant or a map (strings take single quotes)")
	}
	if seen[option.Name.Text] {
		p.fail(option.Name.Start, "Multiple definitions for property '%s'", option.Name.Text)
	}
	seen[option.Name.Text] = true
	option.Span = p.span(option.Name.Start)
	return option
}

func (p *parser) optionMap() Expr {
	start := p.tok.Start
	entries := &MapLiteral{}
	seen := map[string]bool{}
	entries.Values = enclosed(p, "{", "}", func() Expr {
		key := p.optionConstant(nil)
		if seen[key.Text] {
			p.fail(key.Start, "Multiple definition for property %s", key.Text)
		}
		seen[key.Text] = true
		entries.Keys = append(entries.Keys, key)
		p.expect(":")
		return p.optionConstant(key)
	})
	entries.Span = p.span(start)
	return entries
}

// optionConstant reads the key of an entry in an option's map or, given that key, its value.
func (p *parser) optionConstant(key *Literal) *Literal {
	term := p.term()
	if literal, ok := term.(*Literal); ok && literal.Kind != cql.NullLiteral {
		return literal
	}
	cause := "it must be a constant"
	if _, ok := term.(*Marker); ok {
		cause = "bind variables are not supported in DDL queries"
	}
	if at := term.Source(); key == nil {
		p.fail(at.Start, "Invalid property name: %s (%s)", p.excerpt(at), cause)
	} else {
		p.fail(at.Start, "Invalid property value: %s for property: %s (%s)", p.excerpt(at), p.excerpt(key.Span), cause)
	}
	return &Literal{}
}
