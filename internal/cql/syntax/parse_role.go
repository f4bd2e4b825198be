package syntax

import (
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// accessControl reads a statement on roles or permissions. It returns nil if none is there.
func (p *parser) accessControl() Statement {
	start, verb := p.tok.Start, p.tok
	defines := verb.isAny("CREATE", "ALTER", "DROP") && (p.nextIs("ROLE") || p.nextIs("USER"))
	if !defines && !verb.isAny("GRANT", "REVOKE", "LIST") {
		return nil
	}
	if p.lenient {
		// Each engine has its own forms of these, and none is part of a data model.
		return p.refuse("roles and permissions")
	}
	p.advance()
	switch {
	case defines:
		return p.defineRole(start, verb)
	case verb.is("LIST"):
		return p.list(start)
	}
	return p.grant(start, verb.is("REVOKE"))
}

func (p *parser) defineRole(start int, verb token) Statement {
	name, options := p.roleName, p.roleOptions
	isUser := p.tok.is("USER")
	if p.advance(); isUser {
		name, options = p.userName, p.userOptions
	}
	if verb.is("DROP") {
		stmt := &DropRole{IfExists: p.ifExists(), Name: name()}
		stmt.Span = p.span(start)
		return stmt
	}
	p.secret = true
	if verb.is("ALTER") {
		stmt := &AlterRole{IfExists: p.ifExists(), Name: name(), RoleOptions: options()}
		stmt.Span = p.span(start)
		return stmt
	}
	stmt := &CreateRole{IfNotExists: p.ifNotExists(), Name: name(), RoleOptions: options()}
	if stmt.Span = p.span(start); isUser {
		stmt.Login = new(true)
	}
	return stmt
}

func (p *parser) roleName() Name {
	p.refuseMarker("role")
	if p.tok.isLiteral(cql.StringLiteral) {
		name := p.literal()
		return Name{Span: name.Span, Text: name.Text}
	}
	return p.name("a role name")
}

// userName keeps the case of a bare word, as Cassandra does.
func (p *parser) userName() Name {
	if p.tok.kind == quotedToken {
		p.fail(p.tok.Start, "Quoted strings are not supported for user names and USER is deprecated, please use ROLE")
	}
	written := p.tok.text
	return Name{Span: p.roleName().Span, Text: written}
}

func (p *parser) constantOf(kind cql.LiteralKind, what string) *Literal {
	if !p.tok.isLiteral(kind) {
		p.expected(what)
	}
	return p.literal()
}

func (p *parser) quotedString() *Literal {
	return p.constantOf(cql.StringLiteral, "a string in single quotes")
}

func (p *parser) userOptions() (o RoleOptions) {
	if p.accept("WITH") {
		o.Hashed = p.accept("HASHED")
		p.expect("PASSWORD")
		o.Password = p.quotedString()
	}
	if p.tok.isAny("SUPERUSER", "NOSUPERUSER") {
		o.Superuser = new(p.tok.is("SUPERUSER"))
		p.advance()
	}
	return o
}

func (p *parser) roleOptions() (o RoleOptions) {
	for more := p.accept("WITH"); more; more = p.accept("AND") {
		p.roleOption(&o)
	}
	return o
}

func (p *parser) roleOption(o *RoleOptions) {
	start := p.tok.Start
	once := func(given bool, name string) {
		if given {
			p.fail(start, "Multiple definition for property '%s'", name)
		}
	}
	flag := func(value **bool, name string) {
		once(*value != nil, name)
		p.expect("=")
		*value = new(strings.EqualFold(p.constantOf(cql.BooleanLiteral, "true or false").Text, "true"))
	}
	switch {
	case p.tok.isAny("PASSWORD", "HASHED"):
		hashed := p.accept("HASHED")
		if o.Password != nil && hashed != o.Hashed {
			p.fail(start, "Options 'password' and 'hashed password' are mutually exclusive")
		}
		once(o.Password != nil, "PASSWORD")
		p.expect("PASSWORD", "=")
		o.Password, o.Hashed = p.quotedString(), hashed
	case p.accept("LOGIN"):
		flag(&o.Login, "LOGIN")
	case p.accept("SUPERUSER"):
		flag(&o.Superuser, "SUPERUSER")
	case p.accept("OPTIONS"):
		p.refuse("OPTIONS on a role")
	case !p.accept("ACCESS"):
		p.expected("PASSWORD, HASHED PASSWORD, LOGIN, SUPERUSER or ACCESS")
	case p.accept("FROM"):
		if !p.acceptPhrase("ALL", "CIDRS") {
			p.refuse("CIDR groups")
		}
	default:
		once(o.Datacenters != nil, "ACCESS TO DATACENTERS")
		o.Datacenters = new(p.datacenters())
	}
}

func (p *parser) datacenters() []string {
	if p.expect("TO"); p.acceptPhrase("ALL", "DATACENTERS") {
		return []string{}
	}
	p.expect("DATACENTERS", "{")
	names := separated(p, ",", func() string { return p.quotedString().Text })
	p.expect("}")
	return names
}

func (p *parser) grant(start int, revoke bool) Statement {
	preposition := "TO"
	if revoke {
		preposition = "FROM"
	}
	if p.nextIs(preposition) {
		stmt := &GrantRole{Revoke: revoke, Role: p.roleName()}
		p.advance()
		stmt.Grantee = p.roleName()
		stmt.Span = p.span(start)
		return stmt
	}
	stmt := &Grant{Revoke: revoke, Permissions: p.permissions("a role or a permission")}
	p.expect("ON")
	stmt.On = p.resource()
	p.expect(preposition)
	stmt.Grantee = p.roleName()
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) permissions(what string) []string {
	if p.accept("ALL") {
		p.accept("PERMISSIONS")
		return nil
	}
	return separated(p, ",", func() string {
		if !p.tok.isAny(PermissionNames...) {
			p.expected(what)
		}
		name := strings.ToUpper(p.tok.text)
		p.advance()
		p.accept("PERMISSION")
		return name
	})
}

func (p *parser) resource() Resource {
	// Most of these words are not reserved: with no name after them, they are a table's.
	next := p.after(p.tok)
	switch isKeyword := next.isName() || next.isLiteral(cql.StringLiteral); {
	case p.accept("KEYSPACE"):
		return Resource{Kind: OneKeyspace, Keyspace: p.keyspaceName().Text}
	case !isKeyword || p.acceptTable():
	case p.accept("ALL"):
		return p.resourceGroup()
	case p.accept("ROLE"):
		return Resource{Kind: OneRole, Name: p.roleName().Text}
	case p.accept("MBEAN") || p.accept("MBEANS"):
		return Resource{Kind: OneMBean, Name: p.quotedString().Text}
	case p.accept("FUNCTION"):
		p.refuse(FunctionFeature)
	}
	table := p.tableName()
	return Resource{Kind: OneTable, Keyspace: table.Keyspace, Name: table.Name}
}

// resourceGroup reads what follows ALL.
func (p *parser) resourceGroup() Resource {
	switch {
	case p.accept("KEYSPACES"):
		return Resource{Kind: AllKeyspaces}
	case p.accept("ROLES"):
		return Resource{Kind: AllRoles}
	case p.accept("MBEANS"):
		return Resource{Kind: AllMBeans}
	case p.acceptPhrase("TABLES", "IN", "KEYSPACE"):
		return Resource{Kind: KeyspaceTables, Keyspace: p.keyspaceName().Text}
	case !p.accept("FUNCTIONS"):
		p.expected("KEYSPACES, TABLES, ROLES, MBEANS or FUNCTIONS")
	case p.acceptPhrase("IN", "KEYSPACE"):
		return Resource{Kind: KeyspaceFunctions, Keyspace: p.keyspaceName().Text}
	}
	return Resource{Kind: AllFunctions}
}

func (p *parser) list(start int) Statement {
	if p.accept("USERS") {
		return &ListRoles{Span: p.span(start), Users: true}
	}
	if p.accept("ROLES") {
		stmt := &ListRoles{Of: p.ofRole(), NoRecursive: p.accept("NORECURSIVE")}
		stmt.Span = p.span(start)
		return stmt
	}
	stmt := &ListPermissions{Permissions: p.permissions("ROLES, USERS or a permission")}
	if p.accept("ON") {
		stmt.On = new(p.resource())
	}
	stmt.Of, stmt.NoRecursive = p.ofRole(), p.accept("NORECURSIVE")
	stmt.Span = p.span(start)
	return stmt
}

func (p *parser) ofRole() *Name {
	if !p.accept("OF") {
		return nil
	}
	return new(p.roleName())
}
