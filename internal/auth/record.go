package auth

import (
	"encoding/json"
	"fmt"
	"strings"
)

// RecordPrefix starts the key of each JSON record in which roles are stored.
// A grant has one of its own, so that a new table does not rewrite all its creator's:
//
//	auth/role/"<role>"
//	auth/grant/"<role>"/<resource's path>
const RecordPrefix = "auth/"

const (
	rolePrefix  = RecordPrefix + "role/"
	grantPrefix = RecordPrefix + "grant/"
)

// Grant is the permissions that one role was given on one resource.
type Grant struct {
	Role        string      `json:"role"`
	On          Resource    `json:"on"`
	Permissions Permissions `json:"permissions"`
}

// Diff calls put for each record to write, and with nil for each to delete, so that a store that holds old holds r.
func (r *Roles) Diff(old *Roles, put func(key string, value any)) {
	if r == old {
		return
	}
	for name, role := range r.roles() {
		if before := old.roles()[name]; before != role {
			put(roleKey(name), role)
			diffGrants(name, before, role, put)
		}
	}
	for name, role := range old.roles() {
		if r.roles()[name] == nil {
			put(roleKey(name), nil)
			diffGrants(name, role, &Role{}, put)
		}
	}
}

func roleKey(name string) string { return fmt.Sprintf("%s%+q", rolePrefix, name) }

func diffGrants(name string, before, after *Role, put func(key string, value any)) {
	if before == nil {
		before = &Role{}
	}
	key := func(on Resource) string { return fmt.Sprintf("%s%+q/%s", grantPrefix, name, on.Path()) }
	for on, permissions := range after.Grants {
		if before.Grants[on] != permissions {
			put(key(on), Grant{name, on, permissions})
		}
	}
	for on := range before.Grants {
		if after.Grants[on] == 0 {
			put(key(on), nil)
		}
	}
}

// Load returns the roles that records make up, given by key. It returns nil if there are none.
func Load(records map[string][]byte) (*Roles, error) {
	if len(records) == 0 {
		return nil, nil
	}
	byName := map[string]*Role{}
	var grants []Grant
	for key, value := range records {
		var err error
		if strings.HasPrefix(key, rolePrefix) {
			role := &Role{Grants: map[Resource]Permissions{}}
			err = json.Unmarshal(value, role)
			byName[role.Name] = role
		} else {
			grants = append(grants, Grant{})
			err = json.Unmarshal(value, &grants[len(grants)-1])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	for _, g := range grants {
		if byName[g.Role] == nil {
			return nil, fmt.Errorf("the role %s has permissions, but its record is missing", g.Role)
		}
		byName[g.Role].Grants[g.On] = g.Permissions
	}
	for _, role := range byName {
		for _, granted := range role.MemberOf {
			if byName[granted] == nil {
				return nil, fmt.Errorf("the role %s has members, but its record is missing", granted)
			}
		}
	}
	return newRoles(byName), nil
}
