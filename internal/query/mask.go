package query

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/schema"
)

// bindMasks works out the masks that a statement declares, by trying it on this node's catalog.
func (x *execution) bindMasks(statement syntax.SchemaChange, keyspace string) (schema.BoundMasks, error) {
	var columns []syntax.ColumnDef
	switch s := statement.(type) {
	case *syntax.CreateTable:
		columns = s.Columns
	case *syntax.AlterTable:
		columns = s.Columns
	}
	if !slices.ContainsFunc(columns, func(c syntax.ColumnDef) bool { return c.Mask != nil }) {
		return nil, nil
	}
	if x.request.State.Roles == nil {
		x.warn("Masks hide nothing while logins are off, since every client then has the UNMASK permission")
	}
	catalog, masks := x.request.State.Catalog, schema.BoundMasks{}
	bind := func(keyspace string, column *schema.Column, call *syntax.Call) (*schema.Mask, error) {
		mask, err := expr.BindMask(catalog, keyspace, column, call)
		masks[column.Name] = schema.BoundMask{Mask: mask, Type: column.Type.String()}
		return mask, err
	}
	_, _, err := catalog.Apply(statement, schema.Context{Keyspace: keyspace, Masker: bind})
	return masks, err
}
