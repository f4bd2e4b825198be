package syntax

// RoleChange is a Statement that changes roles or their permissions.
type RoleChange interface {
	Statement
	roleChange()
}

// RoleOptions is the WITH clause of a role or user. What it leaves out is nil.
type RoleOptions struct {
	Password *Literal
	// Hashed is set for HASHED PASSWORD.
	Hashed           bool
	Login, Superuser *bool
	// Datacenters points to an empty list for ALL DATACENTERS.
	Datacenters *[]string
}

// CreateRole is CREATE ROLE or CREATE USER.
type CreateRole struct {
	Span
	IfNotExists bool
	Name        Name
	RoleOptions
}

// AlterRole is ALTER ROLE or ALTER USER.
type AlterRole struct {
	Span
	IfExists bool
	Name     Name
	RoleOptions
}

// DropRole is DROP ROLE or DROP USER.
type DropRole struct {
	Span
	IfExists bool
	Name     Name
}

// GrantRole is GRANT or REVOKE of a role.
type GrantRole struct {
	Span
	Revoke        bool
	Role, Grantee Name
}

// ResourceKind is a kind of thing on which permissions are held. Its values are stored.
type ResourceKind string

// The kinds of resource.
const (
	AllKeyspaces      ResourceKind = "all keyspaces"
	OneKeyspace       ResourceKind = "keyspace"
	KeyspaceTables    ResourceKind = "all tables in"
	OneTable          ResourceKind = "table"
	AllFunctions      ResourceKind = "all functions"
	KeyspaceFunctions ResourceKind = "all functions in"
	AllMBeans         ResourceKind = "all mbeans"
	OneMBean          ResourceKind = "mbean"
	AllRoles          ResourceKind = "all roles"
	OneRole           ResourceKind = "role"
)

// Resource is what follows ON. Name is that of a table, role or MBean.
type Resource struct {
	Kind           ResourceKind
	Keyspace, Name string
}

// PermissionNames are the permissions, in Cassandra's order. Their places in it are stored.
var PermissionNames = []string{"CREATE", "ALTER", "DROP", "SELECT", "MODIFY", "AUTHORIZE", "DESCRIBE", "EXECUTE", "UNMASK", "SELECT_MASKED"}

// Grant is GRANT or REVOKE of permissions. They are among PermissionNames, and empty for ALL.
type Grant struct {
	Span
	Revoke      bool
	Permissions []string
	On          Resource
	Grantee     Name
}

// ListRoles is LIST ROLES or LIST USERS. Of is nil where it was left out.
type ListRoles struct {
	Span
	Users, NoRecursive bool
	Of                 *Name
}

// ListPermissions is LIST with permissions, which are as in Grant. On and Of are nil where they were left out.
type ListPermissions struct {
	Span
	Permissions []string
	On          *Resource
	Of          *Name
	NoRecursive bool
}

func (*CreateRole) statement()      {}
func (*AlterRole) statement()       {}
func (*DropRole) statement()        {}
func (*GrantRole) statement()       {}
func (*Grant) statement()           {}
func (*ListRoles) statement()       {}
func (*ListPermissions) statement() {}

func (*CreateRole) roleChange() {}
func (*AlterRole) roleChange()  {}
func (*DropRole) roleChange()   {}
func (*GrantRole) roleChange()  {}
func (*Grant) roleChange()      {}

// hidden stands for text that may be a password.
const hidden = "*******"

// Redact returns a statement as it may be logged or shown. One that defines a role or user
// is cut short after the word PASSWORD, so that a broken one is safe too. Any other is unchanged.
func Redact(text string) string {
	var previous token
	definesRole := false
	for t := scan(text, 0); !t.endsScript(); previous, t = t, scan(text, t.End) {
		if definesRole && t.is("PASSWORD") {
			return text[:t.End] + " " + hidden
		}
		definesRole = definesRole || t.isAny("ROLE", "USER") && previous.isAny("CREATE", "ALTER")
	}
	return text
}
