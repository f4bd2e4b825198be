package system

import (
	"encoding/hex"
	"strings"

	"github.com/sibyldb/sibyl/internal/auth"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
)

// addAuth adds the rows of a table of system_auth.
func addAuth(b *builder, roles *auth.Roles) {
	for _, role := range roles.All() {
		switch b.table.Name {
		case "roles":
			addRole(b, role)
		case "role_members":
			for _, granted := range role.MemberOf {
				if b.wants(granted) {
					b.addRow(granted, role.Name)
				}
			}
		case "role_permissions":
			addPermissions(b, role)
		case "resource_role_permissons_index": //nolint:misspell // Cassandra's spelling.
			for on := range role.Grants {
				if b.wants(on.Path()) {
					b.addRow(on.Path(), role.Name)
				}
			}
		case "network_permissions":
			if len(role.Datacenters) > 0 && b.wants(role.Name) {
				b.addRow(role.Name)
				b.setTexts("dcs", role.Datacenters)
			}
		}
	}
}

func addRole(b *builder, role *auth.Role) {
	if !b.wants(role.Name) {
		return
	}
	b.addRow(role.Name)
	b.set("can_login", cql.EncodeBool(role.Login))
	b.set("is_superuser", cql.EncodeBool(role.Superuser))
	if role.Hash != "" {
		b.setText("salted_hash", role.Hash)
	}
	for _, granted := range role.MemberOf {
		b.addElement("member_of", []byte(granted))
	}
}

func addPermissions(b *builder, role *auth.Role) {
	if !b.wants(role.Name) {
		return
	}
	for on, permissions := range role.Grants {
		b.addRow(role.Name, on.Path())
		for _, name := range permissions.Names() {
			b.addElement("permissions", []byte(name))
		}
	}
}

func addColumnMasks(b *builder, keyspace *schema.Keyspace) {
	add := func(table, guardian *schema.Table) {
		for _, column := range table.Columns {
			if mask := guardian.MaskOf(column.Name); mask != nil {
				b.addRow(keyspace.Name, table.Name, column.Name)
				setMask(b, mask, column.Type)
			}
		}
	}
	for _, table := range keyspace.Tables() {
		add(table, table)
	}
	for _, view := range keyspace.Views() {
		add(view.Table, keyspace.Table(view.Base))
	}
}

func setMask(b *builder, mask *schema.Mask, t *cql.Type) {
	var nulls, types, values []string
	for i, arg := range mask.Args {
		argType := mask.ArgType(i, t)
		nulls = append(nulls, string(cql.EncodeBool(arg == nil)))
		types, values = append(types, argType.String()), append(values, argumentText(argType, arg))
	}
	b.setText("function_keyspace", "system")
	b.setText("function_name", mask.Function)
	b.setTexts("function_argument_nulls", nulls)
	b.setTexts("function_argument_types", types)
	b.setTexts("function_argument_values", values)
}

// argumentText spells a value as Cassandra does there: without quotes, and in hexadecimal if it has parts.
func argumentText(t *cql.Type, value []byte) string {
	switch {
	case len(value) == 0 || t.Kind == cql.KindText || t.Kind == cql.KindASCII:
		return string(value)
	case !t.IsNative() || t.Kind == cql.KindBlob:
		return hex.EncodeToString(value)
	}
	return strings.Trim(t.Format(value), "'")
}
