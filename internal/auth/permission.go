package auth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

// Permissions is a set of permissions.
type Permissions uint16

// The permissions, in the order of syntax.PermissionNames.
const (
	Create Permissions = 1 << iota
	Alter
	Drop
	Select
	Modify
	Authorize
	Describe
	Execute
	Unmask
	SelectMasked
)

// permissionsNamed reads the permissions of a statement, where none means all.
func permissionsNamed(names []string) (set Permissions) {
	if len(names) == 0 {
		names = syntax.PermissionNames
	}
	for _, name := range names {
		set |= 1 << slices.Index(syntax.PermissionNames, name)
	}
	return set
}

// Names returns the permissions' names, in Cassandra's order.
func (p Permissions) Names() (names []string) {
	for i, name := range syntax.PermissionNames {
		if p&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (p Permissions) String() string { return strings.Join(p.Names(), ", ") }

// Resource is something on which permissions are held. They hold for all that lies in it too.
type Resource struct {
	Kind     syntax.ResourceKind `json:"kind"`
	Keyspace string              `json:"keyspace,omitempty"`
	Name     string              `json:"name,omitempty"`
}

// Table returns the resource of a table.
func Table(keyspace, name string) Resource { return Resource{syntax.OneTable, keyspace, name} }

func roleResource(name string) Resource { return Resource{Kind: syntax.OneRole, Name: name} }

// resourceOf returns the resource that a statement names. Keyspace is the one in use, or empty.
func resourceOf(named syntax.Resource, keyspace string) (Resource, error) {
	resource := Resource(named)
	if resource.Kind == syntax.OneTable {
		if resource.Keyspace = cmp.Or(resource.Keyspace, keyspace); resource.Keyspace == "" {
			return resource, errNoKeyspace
		}
	}
	return resource, nil
}

var errNoKeyspace = cql.Invalidf("No keyspace has been specified. USE a keyspace, or explicitly specify keyspace.tablename")

// parent returns the resource in which r lies, or else one without a Kind.
func (r Resource) parent() Resource {
	switch r.Kind {
	case syntax.OneTable:
		return Resource{Kind: syntax.KeyspaceTables, Keyspace: r.Keyspace}
	case syntax.KeyspaceTables:
		return Resource{Kind: syntax.OneKeyspace, Keyspace: r.Keyspace}
	case syntax.OneKeyspace:
		return Resource{Kind: syntax.AllKeyspaces}
	case syntax.KeyspaceFunctions:
		return Resource{Kind: syntax.AllFunctions}
	case syntax.OneMBean:
		return Resource{Kind: syntax.AllMBeans}
	case syntax.OneRole:
		return Resource{Kind: syntax.AllRoles}
	}
	return Resource{}
}

// liesIn reports whether r is outer, or a part of it.
func (r Resource) liesIn(outer Resource) bool {
	return r.Kind != "" && (r == outer || r.parent().liesIn(outer))
}

const tablePermissions = Alter | Drop | Select | Modify | Authorize | Unmask | SelectMasked

// kinds has what Cassandra defines for each kind of resource.
var kinds = map[syntax.ResourceKind]struct {
	// root starts the path, and class is what errors call the kind.
	root, class string
	applicable  Permissions
}{
	syntax.AllKeyspaces:      {"data", "DataResource", tablePermissions | Create},
	syntax.OneKeyspace:       {"data", "DataResource", tablePermissions | Create},
	syntax.KeyspaceTables:    {"data", "DataResource", tablePermissions | Create},
	syntax.OneTable:          {"data", "DataResource", tablePermissions},
	syntax.AllFunctions:      {"functions", "FunctionResource", Create | Alter | Drop | Authorize | Execute},
	syntax.KeyspaceFunctions: {"functions", "FunctionResource", Create | Alter | Drop | Authorize | Execute},
	syntax.AllMBeans:         {"mbean", "JMXResource", Select | Modify | Authorize | Describe | Execute},
	syntax.OneMBean:          {"mbean", "JMXResource", Select | Modify | Authorize | Describe | Execute},
	syntax.AllRoles:          {"roles", "RoleResource", Create | Alter | Drop | Authorize | Describe},
	syntax.OneRole:           {"roles", "RoleResource", Alter | Drop | Authorize | Describe},
}

// Path returns the name that r has in system_auth, such as data/shop/orders.
func (r Resource) Path() string {
	path := joinGiven("/", kinds[r.Kind].root, r.Keyspace, r.Name)
	if r.Kind == syntax.KeyspaceTables {
		return path + "/*"
	}
	return path
}

// String returns the name that r has in LIST and in errors, such as <table shop.orders>.
func (r Resource) String() string {
	return "<" + joinGiven(" ", string(r.Kind), joinGiven(".", r.Keyspace, r.Name)) + ">"
}

func joinGiven(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
