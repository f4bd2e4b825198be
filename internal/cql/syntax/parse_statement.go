package syntax

import "github.com/sibyldb/sibyl/internal/cql"

// The features that run users' code in the server.
const (
	FunctionFeature  = "user-defined functions"
	AggregateFeature = "user-defined aggregates"
	TriggerFeature   = "triggers"
)

// The other features that more than one statement belongs to.
const (
	identityFeature = "identities"
)

func (p *parser) statement() Statement {
	if p.lenient {
		if stmt := p.foreignStatement(); stmt != nil {
			return stmt
		}
	}
	if stmt := p.accessControl(); stmt != nil {
		return stmt
	}
	switch start := p.tok.Start; {
	case p.tok.is("SELECT"):
		return p.selectStatement()
	case p.tok.is("BEGIN"):
		return p.batch()
	case p.accept("USE"):
		keyspace := p.keyspaceName()
		return &Use{Span: p.span(start), Keyspace: keyspace}
	case p.accept("CREATE"):
		return p.create(start)
	case p.accept("ALTER"):
		return p.alter(start)
	case p.accept("DROP"):
		return p.drop(start)
	case p.accept("TRUNCATE"):
		p.acceptTable()
		table := p.tableName()
		p.scyllaClauses()
		return &Truncate{Span: p.span(start), Table: table}
	case p.accept("DESCRIBE") || p.accept("DESC"):
		return p.describe(start)
	case p.accept("CALL"):
		return p.procedure(start)
	case p.acceptPhrase("ADD", "IDENTITY"):
		return p.refuse(identityFeature)
	}
	return p.write("a statement such as SELECT, INSERT or CREATE")
}

func (p *parser) acceptTable() bool { return p.accept("TABLE") || p.accept("COLUMNFAMILY") }

func (p *parser) ifExists() bool { return p.acceptPhrase("IF", "EXISTS") }

func (p *parser) ifNotExists() bool { return p.acceptPhrase("IF", "NOT", "EXISTS") }

func (p *parser) create(start int) Statement {
	replaces := p.acceptPhrase("OR", "REPLACE")
	switch {
	case p.accept("FUNCTION"):
		return p.refuse(FunctionFeature)
	case p.accept("AGGREGATE"):
		return p.refuse(AggregateFeature)
	case replaces:
		p.expected("FUNCTION or AGGREGATE")
	case p.accept("KEYSPACE"):
		return p.createKeyspace(start)
	case p.acceptTable():
		return p.createTable(start)
	case p.accept("TYPE"):
		return p.createType(start)
	case p.accept("INDEX"):
		return p.createIndex(start, false)
	case p.acceptPhrase("CUSTOM", "INDEX"):
		return p.createIndex(start, true)
	case p.acceptPhrase("MATERIALIZED", "VIEW"):
		return p.createView(start)
	case p.accept("TRIGGER"):
		return p.refuse(TriggerFeature)
	}
	p.expected("what to create, such as KEYSPACE, TABLE or TYPE")
	return nil
}

func (p *parser) alter(start int) Statement {
	switch {
	case p.accept("KEYSPACE"):
		return p.alterKeyspace(start)
	case p.acceptTable():
		return p.alterTable(start)
	case p.accept("TYPE"):
		return p.alterType(start)
	case p.acceptPhrase("MATERIALIZED", "VIEW"):
		return p.alterView(start)
	}
	p.expected("what to alter, such as KEYSPACE, TABLE or TYPE")
	return nil
}

func (p *parser) drop(start int) Statement {
	switch {
	case p.accept("TRIGGER"):
		return p.refuse(TriggerFeature)
	case p.accept("IDENTITY"):
		return p.refuse(identityFeature)
	}
	stmt := &Drop{Kind: p.objectKind()}
	if stmt.Kind == AnyObject {
		p.expected("what to drop, such as KEYSPACE, TABLE or TYPE")
	}
	stmt.IfExists = p.ifExists()
	stmt.Name = p.objectName(stmt.Kind)
	if (stmt.Kind == FunctionObject || stmt.Kind == AggregateObject) && p.tok.is("(") {
		enclosed(p, "(", ")", p.dataType)
	}
	stmt.Span = p.span(start)
	return stmt
}

// objectKind reads the words for a kind of object. It returns AnyObject if they are not there.
func (p *parser) objectKind() ObjectKind {
	switch {
	case p.accept("KEYSPACE"):
		return KeyspaceObject
	case p.acceptTable():
		return TableObject
	case p.accept("TYPE"):
		return TypeObject
	case p.accept("INDEX"):
		return IndexObject
	case p.acceptPhrase("MATERIALIZED", "VIEW"):
		return ViewObject
	case p.accept("FUNCTION"):
		return FunctionObject
	case p.accept("AGGREGATE"):
		return AggregateObject
	}
	return AnyObject
}

func (p *parser) objectName(kind ObjectKind) QualifiedName {
	switch kind {
	case KeyspaceObject:
		name := p.keyspaceName()
		return QualifiedName{Span: name.Span, Name: name.Text}
	case TypeObject:
		return p.userTypeName()
	case IndexObject:
		return p.indexName()
	case FunctionObject, AggregateObject:
		return p.functionName()
	}
	return p.tableName()
}

func (p *parser) describe(start int) Statement {
	stmt := &Describe{Form: DescribeNames}
	switch {
	case p.accept("CLUSTER"):
		stmt.Form = DescribeCluster
	case p.accept("SCHEMA"):
		stmt.Form = DescribeSchema
	case p.acceptPhrase("FULL", "SCHEMA"):
		stmt.Form, stmt.Full = DescribeSchema, true
	case p.accept("KEYSPACES"):
		stmt.Kind = KeyspaceObject
	case p.accept("TABLES") || p.accept("COLUMNFAMILIES"):
		stmt.Kind = TableObject
	case p.accept("TYPES"):
		stmt.Kind = TypeObject
	case p.accept("FUNCTIONS"):
		stmt.Kind = FunctionObject
	case p.accept("AGGREGATES"):
		stmt.Kind = AggregateObject
	default:
		stmt.Form = DescribeObject
		p.describedObject(stmt)
	}
	stmt.Internals = p.acceptPhrase("WITH", "INTERNALS")
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) describedObject(stmt *Describe) {
	stmt.Only = p.nextIs("KEYSPACE") && p.accept("ONLY")
	// TYPE, FUNCTION and AGGREGATE are not reserved: with no name after them, they are the name.
	if next := p.after(p.tok); !p.tok.isName() || next.isName() || next.is("TOKEN") {
		stmt.Kind = p.objectKind()
	}
	if stmt.Kind != KeyspaceObject || p.tok.isName() || p.tok.is("?") {
		stmt.Name = p.objectName(stmt.Kind)
	}
}

func (p *parser) procedure(start int) Statement {
	stmt := &Procedure{Name: p.name("the name of a procedure")}
	stmt.Args = enclosed(p, "(", ")", func() string { return p.constantOf(cql.StringLiteral, "a string").Text })
	stmt.Span = p.span(start)
	return stmt
}
