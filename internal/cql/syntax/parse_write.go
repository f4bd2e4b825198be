package syntax

import "github.com/sibyldb/sibyl/internal/cql"

// write reads INSERT, UPDATE or DELETE. what describes all that may come here, for an error.
func (p *parser) write(what string) Statement {
	switch {
	case p.tok.is("INSERT"):
		return p.insert()
	case p.tok.is("UPDATE"):
		return p.update()
	case p.tok.is("DELETE"):
		return p.deleteStatement()
	}
	p.expected(what)
	return nil
}

func (p *parser) insert() Statement {
	start := p.tok.Start
	p.expect("INSERT", "INTO")
	stmt := &Insert{Table: p.tableName()}
	if p.accept("JSON") {
		stmt.JSON = p.literalOrMarker(cql.StringLiteral, "a string")
		if p.accept("DEFAULT") && !p.acceptNull() {
			if stmt.DefaultUnset = p.accept("UNSET"); !stmt.DefaultUnset {
				p.expected("NULL or UNSET")
			}
		}
	} else {
		stmt.Columns = parenthesized(p, p.column)
		p.expect("VALUES")
		stmt.Values = parenthesized(p, p.term)
	}
	stmt.IfNotExists = p.ifNotExists()
	stmt.Using = p.using()
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) acceptNull() bool {
	if !p.tok.isLiteral(cql.NullLiteral) {
		return false
	}
	p.advance()
	return true
}

func (p *parser) using() Using {
	var using Using
	for more := p.accept("USING"); more; more = p.accept("AND") {
		switch {
		case p.accept("TTL"):
			using.TTL = p.replacing(using.TTL)
		case p.accept("TIMESTAMP"):
			using.Timestamp = p.replacing(using.Timestamp)
		case p.acceptTimeout():
		default:
			p.expected("TTL or TIMESTAMP")
		}
	}
	return using
}

// replacing reads a value of USING. The last one given counts, but a marker that it replaced would have no type.
func (p *parser) replacing(earlier Expr) Expr {
	if marker, ok := earlier.(*Marker); ok {
		p.failWith(cql.Invalid, marker.Start, "this bind marker is not used, because USING gives its option again")
	}
	return p.integer()
}

func (p *parser) update() Statement {
	start := p.tok.Start
	p.expect("UPDATE")
	stmt := &Update{Table: p.tableName(), Using: p.using()}
	p.expect("SET")
	stmt.Set = separated(p, ",", p.assignment)
	p.checkCompatible(stmt.Set)
	stmt.Where = p.where()
	stmt.If, stmt.IfExists = p.conditions()
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) target() Target {
	target := Target{Column: p.column()}
	if p.accept(".") {
		target.Field = new(p.fieldName())
	} else {
		target.Key = p.optionalKey()
	}
	return target
}

func (t *Target) isWholeColumn() bool { return t.Key == nil && t.Field == nil }

func (p *parser) assignment() Assignment {
	start := p.tok.Start
	a := Assignment{Target: p.target()}
	switch {
	case !a.isWholeColumn():
		p.expect("=")
		a.Value = p.term()
	case p.accept("+="):
		a.Op, a.Value = Add, p.term()
	case p.accept("-="):
		a.Op, a.Value = Subtract, p.term()
	default:
		p.expect("=")
		a.Op, a.Value = p.assigned(a.Column)
	}
	a.Span = p.span(start)
	return a
}

// assigned reads what follows column =.
func (p *parser) assigned(column Name) (AssignmentOp, Expr) {
	sameColumn := func(form string) {
		if other := p.column(); other.Text != column.Text {
			p.fail(other.Start, "Only expressions of the form X = %s are supported.", form)
		}
	}
	if p.isBareColumn(p.tok) {
		switch next := p.after(p.tok); {
		case next.is("+"):
			sameColumn("X +<value>")
			p.advance()
			return Add, p.term()
		case next.is("-"):
			sameColumn("X -<value>")
			p.advance()
			return Subtract, p.term()
		case next.isLiteral(cql.IntegerLiteral):
			// In c = c -1 the sign belongs to the number.
			sameColumn("X - <value>")
			return Add, p.literal()
		}
	}
	value := p.expression(assignedMode)
	if p.accept("+") {
		sameColumn("<value> + X")
		return Prepend, value
	}
	return Assign, value
}

// checkCompatible refuses to replace a column or a field and also change it another way.
func (p *parser) checkCompatible(assignments []Assignment) {
	// place is a column when its field is empty. Each one seen is mapped to whether it was replaced.
	type place struct{ column, field string }
	seen := map[place]bool{}
	for i := range assignments {
		a := &assignments[i]
		column, replaces := place{column: a.Column.Text}, a.Op == Assign && a.isWholeColumn()
		replaced, changed := seen[column]
		conflict := replaced || changed && replaces
		seen[column] = replaces
		if a.Field != nil {
			field := place{a.Column.Text, a.Field.Text}
			conflict = conflict || seen[field]
			seen[field] = true
		}
		if conflict {
			p.fail(a.Start, "Multiple incompatible setting of column %s", a.Column.Text)
			return
		}
	}
}

// conditions reads the IF clause of UPDATE or DELETE, if there is one.
func (p *parser) conditions() (conditions []Condition, ifExists bool) {
	if !p.accept("IF") {
		return nil, false
	}
	if p.tok.is("EXISTS") {
		// A column may be named exists.
		if next := p.after(p.tok); !next.isAny("=", "!=", "<", "<=", ">", ">=", "IN", "CONTAINS", "[", ".") {
			p.advance()
			return nil, true
		}
	}
	return separated(p, "AND", p.condition), false
}

func (p *parser) condition() Condition {
	start := p.tok.Start
	c := Condition{Target: p.target()}
	if c.isWholeColumn() {
		c.Comparison = p.columnComparison()
	} else {
		c.Comparison = p.valueComparison()
	}
	c.Span = p.span(start)
	return c
}

func (p *parser) deleteStatement() Statement {
	start := p.tok.Start
	p.expect("DELETE")
	stmt := &Delete{}
	if !p.tok.is("FROM") {
		stmt.Targets = separated(p, ",", p.target)
	}
	p.expect("FROM")
	stmt.Table = p.tableName()
	for more := p.accept("USING"); more; more = p.lenient && p.accept("AND") {
		if !p.acceptTimeout() {
			p.expect("TIMESTAMP")
			stmt.Using.Timestamp = p.integer()
		}
	}
	stmt.Where = p.where()
	stmt.If, stmt.IfExists = p.conditions()
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) batch() Statement {
	start := p.tok.Start
	p.expect("BEGIN")
	stmt := &Batch{}
	if p.accept("UNLOGGED") {
		stmt.Kind = UnloggedBatch
	} else if p.accept("COUNTER") {
		stmt.Kind = CounterBatch
	}
	p.expect("BATCH")
	stmt.Using = p.using()
	for !p.stopped() && !p.acceptPhrase("APPLY", "BATCH") {
		stmt.Statements = append(stmt.Statements, p.write("INSERT, UPDATE, DELETE or APPLY BATCH"))
		p.accept(";")
	}
	stmt.Span = p.span(start)
	return stmt
}
