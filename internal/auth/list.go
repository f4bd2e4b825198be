package auth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Listed is a row of LIST ROLES or LIST USERS.
type Listed struct {
	*Role
	// ActsAsSuperuser is also set where it inherits that.
	ActsAsSuperuser bool
}

// ListRoles returns the roles that a statement asks for, as far as rights let them be seen.
func (r *Roles) ListRoles(rights *Rights, s *syntax.ListRoles) ([]Listed, error) {
	if r == nil {
		return nil, errLoginsOff
	}
	of, seesAll := rights, rights.On(Resource{Kind: syntax.AllRoles})&Describe != 0
	if s.Of != nil {
		if !rights.mayDescribe(s.Of.Text) {
			return nil, unauthorizedf("You are not authorized to view roles granted to %s ", s.Of.Text)
		}
		if of = r.rights[s.Of.Text]; of == nil {
			return nil, missingResource(roleResource(s.Of.Text))
		}
	}
	var listed []Listed
	for _, role := range r.All() {
		isDirect := role == of.role || slices.Contains(of.role.MemberOf, role.Name)
		isShown := s.Of == nil && seesAll || isDirect || !s.NoRecursive && of.holds(role.Name)
		if isShown && (role.Login || !s.Users) {
			listed = append(listed, Listed{role, r.rights[role.Name].superuser})
		}
	}
	return listed, nil
}

func (r *Rights) mayDescribe(role string) bool {
	return r.holds(role) || r.On(roleResource(role))&Describe != 0
}

func missingResource(resource Resource) error { return cql.Invalidf("%s doesn't exist", resource) }

// ListPermissions returns the grants that a statement asks for, in Cassandra's order. Keyspace is the one in use, or empty.
func (r *Roles) ListPermissions(rights *Rights, s *syntax.ListPermissions, keyspace string, catalog *schema.Catalog) ([]Grant, error) {
	roles, err := r.grantees(rights, s.Of)
	if err != nil {
		return nil, err
	}
	var asked Resource
	if s.On != nil {
		if asked, err = resourceOf(*s.On, keyspace); err != nil {
			return nil, err
		}
		if !r.exists(asked, catalog) {
			return nil, missingResource(asked)
		}
	}
	var grants []Grant
	wanted := permissionsNamed(s.Permissions)
	for _, role := range roles {
		for on, permissions := range role.Grants {
			if permissions&wanted != 0 && (s.On == nil || on == asked || !s.NoRecursive && asked.liesIn(on)) {
				grants = append(grants, Grant{role.Name, on, permissions & wanted})
			}
		}
	}
	slices.SortFunc(grants, func(a, b Grant) int {
		return cmp.Or(strings.Compare(a.Role, b.Role), strings.Compare(a.On.Path(), b.On.Path()))
	})
	return grants, nil
}

// grantees returns the roles whose permissions are those of one role, or else all roles.
func (r *Roles) grantees(rights *Rights, of *syntax.Name) ([]*Role, error) {
	switch {
	case r == nil:
		return nil, errLoginsOff
	case of == nil && rights.On(Resource{Kind: syntax.AllRoles})&Describe == 0:
		return nil, unauthorizedf("You are not authorized to view everyone's permissions")
	case of == nil:
		return r.All(), nil
	case !rights.mayDescribe(of.Text):
		return nil, unauthorizedf("You are not authorized to view %s's permissions", of.Text)
	case r.rights[of.Text] == nil:
		return nil, missingResource(roleResource(of.Text))
	}
	return r.rights[of.Text].held, nil
}
