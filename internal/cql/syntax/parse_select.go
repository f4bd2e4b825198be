package syntax

import "strings"

func (p *parser) selectStatement() Statement {
	start := p.tok.Start
	p.expect("SELECT")
	stmt := &Select{}
	stmt.JSON = p.acceptModifier("JSON")
	stmt.Distinct = p.acceptModifier("DISTINCT")
	if !p.accept("*") {
		stmt.Selectors = separated(p, ",", p.selector)
	}
	p.expect("FROM")
	stmt.Table = p.tableName()
	if p.tok.is("WHERE") {
		stmt.Where = p.where()
	}
	if p.acceptPhrase("GROUP", "BY") {
		stmt.GroupBy = separated(p, ",", p.selectable)
	}
	if p.acceptPhrase("ORDER", "BY") {
		stmt.OrderBy = separated(p, ",", p.ordering)
	}
	if p.acceptPhrase("PER", "PARTITION", "LIMIT") {
		stmt.PerPartitionLimit = p.integer()
	}
	if p.accept("LIMIT") {
		stmt.Limit = p.integer()
	}
	stmt.AllowFiltering = p.acceptPhrase("ALLOW", "FILTERING")
	p.scyllaClauses()
	stmt.Span = p.span(start)
	return stmt
}

// acceptModifier reads JSON or DISTINCT where selectors follow. Otherwise the word is a column's name.
func (p *parser) acceptModifier(word string) bool {
	if !p.tok.is(word) {
		return false
	}
	next := p.after(p.tok)
	return (next.isAny("*", "-") || p.startsOperand(next, selectorMode)) && p.accept(word)
}

func (p *parser) selector() Selector {
	selector := Selector{Value: p.selectable()}
	if p.accept("AS") {
		selector.Alias = p.name("an alias")
	}
	return selector
}

func (p *parser) ordering() Ordering {
	ordering := Ordering{Column: p.column()}
	if p.acceptPhrase("ANN", "OF") {
		ordering.Nearest = p.term()
	}
	ordering.Descending = !p.accept("ASC") && p.accept("DESC")
	return ordering
}

func (p *parser) where() []Relation {
	p.expect("WHERE")
	return separated(p, "AND", func() Relation {
		// Cassandra takes this only in lower case, and without a space.
		if strings.HasPrefix(p.source[p.tok.Start:], "expr(") {
			p.refuse("custom index expressions")
		}
		return p.relation()
	})
}

func (p *parser) relation() Relation {
	wrappers := 0
	for p.tok.is("(") && !p.atColumnTuple() {
		p.advance()
		wrappers++
	}
	var r Relation
	start := p.tok.Start
	switch {
	case p.accept("TOKEN"):
		r.Form, r.Columns = OnToken, parenthesized(p, p.column)
		r.Comparison = Comparison{Op: p.operator(), Value: p.term()}
	case p.tok.is("("):
		r.Form, r.Columns = OnTuple, parenthesized(p, p.column)
		r.Comparison = p.tupleComparison()
	default:
		r.Columns = []Name{p.column()}
		if r.Key = p.optionalKey(); r.Key != nil {
			r.Form, r.Comparison = OnElement, Comparison{Op: p.operator(), Value: p.term()}
		} else {
			r.Comparison = p.restriction()
		}
	}
	r.Span = p.span(start)
	for ; wrappers > 0 && !p.stopped(); wrappers-- {
		p.expect(")")
	}
	return r
}

// atColumnTuple tells (a, b) and (a) from a relation in parentheses.
func (p *parser) atColumnTuple() bool {
	next := p.after(p.after(p.tok))
	return next.is(",") || next.is(")")
}

// optionalKey reads [key] if it is there.
func (p *parser) optionalKey() Expr {
	if !p.accept("[") {
		return nil
	}
	key := p.term()
	p.expect("]")
	return key
}

// operator reads one of = != < <= > >=.
func (p *parser) operator() Operator {
	for op := Equal; op <= GreaterOrEqual; op++ {
		if p.accept(op.String()) {
			return op
		}
	}
	p.expected("an operator such as = or <")
	return Equal
}

// restriction reads what may follow a whole column in WHERE.
func (p *parser) restriction() Comparison {
	switch {
	case p.accept("LIKE"):
		return Comparison{Op: Like, Value: p.term()}
	case p.acceptPhrase("IS", "NOT"):
		if !p.acceptNull() {
			p.expected("NULL")
		}
		return Comparison{Op: IsNotNull}
	}
	return p.columnComparison()
}

// columnComparison reads what may follow a whole column in both WHERE and IF.
func (p *parser) columnComparison() Comparison {
	if !p.accept("CONTAINS") {
		return p.valueComparison()
	}
	if p.accept("KEY") {
		return Comparison{Op: ContainsKey, Value: p.term()}
	}
	return Comparison{Op: Contains, Value: p.term()}
}

func (p *parser) valueComparison() Comparison {
	if p.accept("IN") {
		return p.in(p.term)
	}
	return Comparison{Op: p.operator(), Value: p.term()}
}

func (p *parser) tupleComparison() Comparison {
	tuple := func() Expr { return p.tuple(termMode) }
	if p.accept("IN") {
		// The list holds only tuples, or only markers.
		if first := p.after(p.tok); p.startsMarker(&first) {
			return p.in(p.marker)
		}
		return p.in(tuple)
	}
	op := p.operator()
	if p.atMarker() {
		return Comparison{Op: op, Value: p.marker()}
	}
	return Comparison{Op: op, Value: tuple()}
}

// in reads what follows IN: one marker, or a list of items.
func (p *parser) in(item func() Expr) Comparison {
	if p.atMarker() {
		return Comparison{Op: In, Value: p.marker()}
	}
	return Comparison{Op: In, List: enclosed(p, "(", ")", item)}
}
