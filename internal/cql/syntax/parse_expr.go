package syntax

import "github.com/sibyldb/sibyl/internal/cql"

// exprMode is which of CQL's two expression grammars applies.
type exprMode uint8

const (
	// termMode is for values, which cannot refer to columns.
	termMode exprMode = iota
	// assignedMode is termMode, but stops before the + c of c = value + c.
	assignedMode
	// selectorMode is for what SELECT returns and GROUP BY groups by.
	selectorMode
)

func (p *parser) term() Expr { return p.expression(termMode) }

func (p *parser) selectable() Expr { return p.expression(selectorMode) }

func (p *parser) expression(mode exprMode) Expr {
	outer := p.height
	p.height = 0
	e := p.sum(mode)
	p.grow()
	p.height = max(p.height, outer)
	return e
}

func (p *parser) sum(mode exprMode) Expr {
	operands := mode
	if mode == assignedMode {
		operands = termMode
	}
	e := p.product(operands)
	for p.tok.is("+") || p.tok.is("-") {
		if mode == assignedMode && p.tok.is("+") && p.isBareColumn(p.after(p.tok)) {
			break
		}
		op := p.tok.text[0]
		p.advance()
		e = p.arithmetic(op, e, p.product(operands))
	}
	return e
}

func (p *parser) product(mode exprMode) Expr {
	e := p.factor(mode)
	for p.tok.is("*") || p.tok.is("/") || p.tok.is("%") {
		op := p.tok.text[0]
		p.advance()
		e = p.arithmetic(op, e, p.factor(mode))
	}
	return e
}

func (p *parser) arithmetic(op byte, left, right Expr) Expr {
	p.grow()
	return &Arithmetic{Span: p.span(left.Source().Start), Op: op, Left: left, Right: right}
}

func (p *parser) factor(mode exprMode) Expr {
	start := p.tok.Start
	negated := p.accept("-")
	var e Expr
	switch {
	case mode != selectorMode:
		e = p.operand(mode)
	case negated:
		p.enter()
		e = p.factor(mode)
		p.leave()
	default:
		e = p.parts(p.operand(mode))
	}
	if !negated {
		return e
	}
	p.grow()
	return &Negation{Span: p.span(start), Value: e}
}

// parts reads each .field, [key] and [from..to] that follows e.
func (p *parser) parts(e Expr) Expr {
	start := e.Source().Start
	for {
		switch {
		case p.accept("."):
			field := p.fieldName()
			e = &Field{Span: p.span(start), Of: e, Field: field}
		case p.accept("["):
			e = p.subscript(e)
		default:
			return e
		}
		p.grow()
	}
}

func (p *parser) subscript(of Expr) Expr {
	p.enter()
	defer p.leave()
	var from, to Expr
	if !p.tok.is("..") {
		from = p.term()
	}
	if !p.accept("..") {
		p.expect("]")
		return &Element{Span: p.span(of.Source().Start), Of: of, Key: from}
	}
	if from == nil || !p.tok.is("]") {
		to = p.term()
	}
	p.expect("]")
	return &Slice{Span: p.span(of.Source().Start), Of: of, From: from, To: to}
}

// operand reads an expression that has no operator outside brackets.
func (p *parser) operand(mode exprMode) Expr {
	switch {
	case p.tok.kind == literalToken:
		return p.literal()
	case p.atMarker():
		return p.marker()
	}
	p.enter()
	defer p.leave()
	switch start := p.tok.Start; {
	case p.tok.is("["):
		elements := enclosed(p, "[", "]", func() Expr { return p.expression(mode) })
		return &ListLiteral{Span: p.span(start), Elements: elements}
	case p.tok.is("{"):
		return p.braces(mode)
	case p.tok.is("(") && p.atTypeHint(mode):
		return p.typeHint(mode)
	case p.tok.is("("):
		return p.tuple(mode)
	case p.isCall(p.tok):
		return p.call(mode)
	case mode == selectorMode:
		return &ColumnRef{p.name("a column, a function or a value")}
	case p.tok.isName():
		p.expected("a value, not a name (strings take single quotes)")
	default:
		p.expected("a value")
	}
	return p.literal()
}

func (p *parser) literal() *Literal {
	literal := &Literal{Span: p.tok.Span, Kind: p.tok.literal, Text: p.tok.text}
	p.advance()
	return literal
}

func (p *parser) atMarker() bool { return p.startsMarker(&p.tok) }

func (p *parser) startsMarker(t *token) bool { return t.is("?") || t.is(":") || p.lenient && t.is("%") }

func (p *parser) marker() Expr {
	start := p.tok.Start
	marker := &Marker{Index: p.markers}
	switch {
	case p.accept(":"):
		marker.Name = p.name("the name of a bind marker").Text
	case p.lenient && p.tok.is("%"):
		marker.Name = p.pythonMarker()
	default:
		p.expect("?")
	}
	marker.Span = p.span(start)
	if p.markers++; p.markers > maxMarkers {
		p.failWith(cql.Invalid, start, "Too many markers(?): a statement may have at most %d", maxMarkers)
	}
	return marker
}

// literalOrMarker reads a marker, or a constant of one kind, which what describes.
func (p *parser) literalOrMarker(kind cql.LiteralKind, what string) Expr {
	if p.atMarker() {
		return p.marker()
	}
	if !p.tok.isLiteral(kind) {
		p.expected(what + " or a bind marker")
	}
	return p.literal()
}

func (p *parser) integer() Expr { return p.literalOrMarker(cql.IntegerLiteral, "an integer") }

func (p *parser) tuple(mode exprMode) Expr {
	start := p.tok.Start
	elements := parenthesized(p, func() Expr { return p.expression(mode) })
	return &TupleLiteral{Span: p.span(start), Elements: elements}
}

// braces reads a set, a map, or the fields of a user type.
func (p *parser) braces(mode exprMode) Expr {
	start := p.tok.Start
	p.expect("{")
	if p.accept("}") {
		return &SetLiteral{Span: p.span(start)}
	}
	element := func() Expr { return p.expression(mode) }
	key := element
	if p.tok.isName() && p.nextIs(":") && mode != selectorMode {
		key = func() Expr { return &ColumnRef{p.fieldName()} }
	}
	keys := []Expr{key()}
	if !p.accept(":") {
		for p.accept(",") {
			keys = append(keys, element())
		}
		p.expect("}")
		return &SetLiteral{Span: p.span(start), Elements: keys}
	}
	values := []Expr{element()}
	for p.accept(",") {
		keys = append(keys, key())
		p.expect(":")
		values = append(values, element())
	}
	p.expect("}")
	return &MapLiteral{Span: p.span(start), Keys: keys, Values: values}
}

// atTypeHint tells (type) value from parentheses. No expression has a '<', so a
// type with parameters shows at once; any other is at most three tokens long.
func (p *parser) atTypeHint(mode exprMode) bool {
	last := p.after(p.tok)
	isClass := last.isLiteral(cql.StringLiteral)
	if !isClass && last.kind != wordToken && last.kind != quotedToken {
		return false
	}
	next := p.after(last)
	if next.is("<") {
		return true
	}
	isType := isClass || last.isUserTypeName() || last.nativeType() != nil
	if last.isName() && next.is(".") {
		last = p.after(next)
		isType, next = last.isUserTypeName(), p.after(last)
	}
	// In a term, a name in parentheses can only be a type.
	return isType && next.is(")") && (mode != selectorMode && !isClass || p.startsOperand(p.after(next), mode))
}

// startsOperand reports whether t starts an operand, where an expression could also have ended before t.
func (p *parser) startsOperand(t token, mode exprMode) bool {
	if t.kind == literalToken || t.isAny("?", "(", "[", "{") || p.isCall(t) {
		return true
	}
	next := p.after(t)
	switch {
	case t.is(":"):
		return next.isName() && !p.isCall(next)
	case mode != selectorMode || !t.isName():
		return false
	case t.isAny("as", "per") && next.isName():
		// This is AS alias or PER PARTITION, unless it is a column of that name with an alias of its own.
		alias := p.after(next)
		return next.is("as") && alias.isName()
	}
	return true
}

func (p *parser) typeHint(mode exprMode) Expr {
	start := p.tok.Start
	p.expect("(")
	t := p.dataType()
	p.expect(")")
	value := p.operand(mode)
	p.grow()
	return &TypeHint{Span: p.span(start), Type: t, Value: value}
}

// isCall reports whether t starts name( or keyspace.name(.
func (p *parser) isCall(t token) bool {
	if !t.is("token") && !t.isName() {
		return false
	}
	next := p.after(t)
	if next.is(".") {
		next = p.after(p.after(next))
	}
	return next.is("(")
}

// isBareColumn reports whether t is a column's name, and not the start of a term.
func (p *parser) isBareColumn(t token) bool {
	return (t.kind == quotedToken || t.isName()) && !p.isCall(t)
}

func (p *parser) call(mode exprMode) Expr {
	start, unqualified := p.tok.Start, p.nextIs("(")
	call := &Call{}
	switch {
	case unqualified && p.tok.is("cast"):
		return p.cast(mode)
	case unqualified && mode == selectorMode && p.tok.isAny("writetime", "maxwritetime", "ttl"):
		name := p.name("a function name")
		call.Function = QualifiedName{Span: name.Span, Name: name.Text}
		p.expect("(")
		call.Args = []Expr{p.parts(&ColumnRef{p.columnName()})}
		p.expect(")")
		p.grow()
	default:
		isCount := unqualified && mode == selectorMode && p.tok.is("count")
		call.Function = p.functionName()
		if call.Star = isCount && p.nextIs("*"); call.Star {
			p.expect("(", "*", ")")
		} else {
			call.Args = enclosed(p, "(", ")", func() Expr { return p.expression(mode) })
		}
	}
	call.Span = p.span(start)
	return call
}

func (p *parser) cast(mode exprMode) Expr {
	start := p.tok.Start
	p.expect("cast", "(")
	var value Expr
	if mode == selectorMode {
		value = p.selectable()
	} else {
		value = p.operand(mode)
		p.grow()
	}
	p.expect("AS")
	t := p.nativeType()
	p.expect(")")
	return &Cast{Span: p.span(start), Value: value, Type: t}
}
