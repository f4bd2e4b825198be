package snapshot

import (
	"fmt"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
)

// rolesKeyspace is the name by which an Order asks for the roles, since Cassandra keeps them there.
const rolesKeyspace = "system_auth"

// Roles holds the statements that bring a cluster's roles back. Creations have the passwords' hashes.
type Roles struct {
	Epoch     uint64   `json:"epoch"`
	Creations []string `json:"creations"`
	Grants    []string `json:"grants"`
}

// chooseRoles returns nil if logins are off, or if names leave the roles out.
func chooseRoles(state *metadata.State, names []Name) *Roles {
	if state.Roles == nil || !selects(names, rolesKeyspace, "") {
		return nil
	}
	roles := &Roles{Epoch: state.Epoch}
	roles.Creations, roles.Grants = state.Roles.Recreate()
	return roles
}

// Roles returns the latest that any folder has, or nil.
func (s *Source) Roles() (*Roles, error) {
	var latest *folder
	for _, f := range s.folders {
		switch {
		case f.Roles == nil:
		case latest != nil && f.Cluster != latest.Cluster:
			return nil, fmt.Errorf("%s and %s hold roles from different clusters; restore one cluster's snapshots at a time", latest.path, f.path)
		case latest == nil || f.Roles.Epoch > latest.Roles.Epoch:
			latest = f
		}
	}
	if latest == nil {
		return nil, nil
	}
	return latest.Roles, nil
}
