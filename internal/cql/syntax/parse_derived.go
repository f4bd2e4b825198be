package syntax

import (
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// LocalIndex is the one Extension of ScyllaDB's that the server takes too.
const LocalIndex = "a local index"

func (p *parser) createIndex(start int, custom bool) Statement {
	stmt := &CreateIndex{Custom: custom, IfNotExists: p.ifNotExists()}
	if !p.tok.is("ON") {
		stmt.Name = p.name("an index name or ON")
	}
	p.expect("ON")
	stmt.Table = p.tableName()
	p.expect("(")
	if keyStart := p.tok.Start; p.tok.is("(") {
		stmt.Partition = parenthesized(p, p.columnName)
		p.extend(Scylla, keyStart, LocalIndex)
		p.expect(",")
	}
	if !p.tok.is(")") {
		stmt.Targets = separated(p, ",", p.indexTarget)
	}
	p.expect(")")
	if p.accept("USING") {
		if !p.tok.isLiteral(cql.StringLiteral) {
			p.expected("the name of an index class, as a string")
		}
		stmt.Class = p.literal()
	}
	if p.tok.is("WITH") {
		stmt.Options = p.options()
	}
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) indexTarget() IndexTarget {
	var target IndexTarget
	start := p.tok.Start
	if p.tok.isAny("keys", "values", "entries", "full") && p.nextIs("(") {
		target.Function = strings.ToLower(p.tok.text)
		p.advance()
		p.advance()
		target.Column = p.columnName()
		p.expect(")")
	} else {
		target.Column = p.columnName()
	}
	target.Span = p.span(start)
	return target
}

func (p *parser) createView(start int) Statement {
	stmt := &CreateView{IfNotExists: p.ifNotExists(), Name: p.tableName()}
	p.expect("AS", "SELECT")
	if !p.accept("*") {
		stmt.Selectors = separated(p, ",", p.selector)
	}
	for _, selector := range stmt.Selectors {
		if !p.stopped() {
			stmt.SelectorTexts = append(stmt.SelectorTexts, p.source[selector.Value.Source().Start:selector.Value.Source().End])
		}
	}
	p.expect("FROM")
	stmt.Base = p.tableName()
	if p.tok.is("WHERE") {
		from := p.after(p.tok).Start
		stmt.Where = p.where()
		stmt.WhereText = p.source[from:max(from, p.lastEnd)]
	}
	keyStart := p.tok.Start
	p.expect("PRIMARY", "KEY")
	stmt.Key = p.primaryKey(keyStart)
	if and := p.tok.Start; p.lenient && p.accept("AND") {
		p.extend(Scylla, and, "AND in place of WITH, as in DESCRIBE WITH INTERNALS")
		stmt.TableOptions = p.tableOptions()
	} else if p.accept("WITH") {
		stmt.TableOptions = p.tableOptions()
	}
	stmt.Span, stmt.Markers = p.span(start), p.markers
	return stmt
}

func (p *parser) alterView(start int) Statement {
	stmt := &AlterView{IfExists: p.ifExists(), Name: p.tableName(), Options: p.options()}
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) searchIndex() Statement {
	verb := p.tok
	p.advance()
	p.expect("SEARCH", "INDEX")
	p.extend(DSE, verb.Start, "a search index")
	stmt := &SearchIndex{Action: TuneSearch, IfNotExists: verb.is("CREATE") && p.ifNotExists()}
	ofSchema := p.accept("SCHEMA")
	p.accept("CONFIG")
	p.expect("ON")
	stmt.Table = p.tableName()
	switch {
	case verb.is("CREATE"):
		stmt.Action = CreateSearch
		p.searchColumns(stmt)
	case verb.is("DROP"):
		stmt.Action = DropSearch
	case ofSchema && p.tok.isAny("ADD", "DROP") && p.nextIs("FIELD"):
		if field := p.after(p.after(p.tok)); field.isName() {
			stmt.Action = DropSearchField
			if p.tok.is("ADD") {
				stmt.Action = AddSearchField
			}
			p.tok = field
			stmt.Columns = []Name{p.columnName()}
		}
	}
	p.skipUntil()
	stmt.Span = p.span(verb.Start)
	return stmt
}

// searchColumns reads COLUMNS a, b {option: value}, * wherever it stands among the clauses.
func (p *parser) searchColumns(stmt *SearchIndex) {
	p.skipUntil("COLUMNS")
	all := false
	for more := p.accept("COLUMNS"); more; more = p.accept(",") {
		if p.tok.is("*") || p.nextIs("*") {
			all = true
			p.skipUntil("*")
			p.advance()
			p.searchExcludes()
		} else if name := p.columnName(); p.searchExcludes() {
			stmt.Excluded = append(stmt.Excluded, name)
		} else {
			stmt.Columns = append(stmt.Columns, name)
		}
	}
	if all {
		stmt.Columns = nil
	}
}

// searchExcludes reads a column's options, if it has any, and reports whether they leave it out of the index.
func (p *parser) searchExcludes() (excluded bool) {
	if !p.accept("{") {
		return false
	}
	for ; p.tok.kind != endToken && !p.tok.is("}"); p.advance() {
		if p.tok.is("excluded") {
			excluded = strings.EqualFold(p.after(p.after(p.tok)).text, "true")
		}
	}
	p.expect("}")
	return excluded
}
