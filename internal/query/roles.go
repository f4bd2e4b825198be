package query

import (
	"strings"

	"github.com/sibyldb/sibyl/internal/auth"
	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

func (x *execution) changeRoles(statement syntax.RoleChange, keyspace string) error {
	command, password, err := auth.Bind(statement, x.options.User, keyspace)
	if err != nil {
		return err
	}
	if err := x.request.State.Roles.MayRun(command); err != nil {
		return err
	}
	if password != nil {
		if command.Hash, err = x.engine.Gate.Hash(x.request.Context, *password); err != nil {
			return err
		}
	}
	_, err = x.submit(statement, "change of roles", metadata.Command{Roles: command})
	return err
}

func columnsOf(table string, types map[string]*cql.Type, names ...string) []cql.Column {
	columns := make([]cql.Column, len(names))
	for i, name := range names {
		columns[i] = cql.Column{Keyspace: "system_auth", Table: table, Name: name, Type: cql.Text}
		if t := types[name]; t != nil {
			columns[i].Type = t
		}
	}
	return columns
}

func (x *execution) listRoles(statement *syntax.ListRoles) error {
	roles, err := x.request.State.Roles.ListRoles(x.rights, statement)
	if err != nil {
		return err
	}
	options := cql.MapOf(cql.Text, cql.Text).Freeze()
	types := map[string]*cql.Type{"super": cql.Boolean, "login": cql.Boolean, "options": options}
	x.result.setColumns(columnsOf("roles", types, "role", "super", "login", "options", "datacenters"))
	if statement.Users {
		x.result.setColumns(columnsOf("users", types, "name", "super", "datacenters"))
	}
	for _, role := range roles {
		name, datacenters := []byte(role.Name), []byte("ALL")
		if len(role.Datacenters) > 0 {
			datacenters = []byte(strings.Join(role.Datacenters, ", "))
		}
		row := [][]byte{name, cql.EncodeBool(role.Superuser), cql.EncodeBool(role.Login), options.Join(nil), datacenters}
		if statement.Users {
			row = [][]byte{name, cql.EncodeBool(role.ActsAsSuperuser), datacenters}
		}
		if err := x.result.addRow(row); err != nil {
			return err
		}
	}
	return nil
}

func (x *execution) listPermissions(statement *syntax.ListPermissions, keyspace string) error {
	state := x.request.State
	grants, err := state.Roles.ListPermissions(x.rights, statement, keyspace, state.Catalog)
	// Cassandra answers an empty list with no columns at all.
	if err != nil || len(grants) == 0 {
		return err
	}
	x.result.setColumns(columnsOf("permissions", nil, "role", "username", "resource", "permission"))
	for _, grant := range grants {
		for _, permission := range grant.Permissions.Names() {
			if err := x.result.addRow([][]byte{[]byte(grant.Role), []byte(grant.Role), []byte(grant.On.String()), []byte(permission)}); err != nil {
				return err
			}
		}
	}
	return nil
}
