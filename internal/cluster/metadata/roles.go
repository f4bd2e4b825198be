package metadata

import (
	"github.com/sibyldb/sibyl/internal/auth"
	"github.com/sibyldb/sibyl/internal/schema"
)

func (s *State) changeRoles(command *auth.Command) (change schema.Change, err error) {
	ctx := auth.Context{Epoch: s.Epoch, Catalog: s.Catalog}
	for _, node := range s.Nodes {
		ctx.Datacenters = append(ctx.Datacenters, node.Datacenter)
	}
	s.Roles, change.Warnings, err = s.Roles.Apply(command, ctx)
	return change, err
}
