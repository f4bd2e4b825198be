package query

import (
	"encoding/binary"
	"slices"

	"github.com/sibyldb/sibyl/internal/auth"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/query/plan"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/trace"
)

// readAccess is what decides who may run a SELECT, and what they see.
type readAccess struct {
	// guardian is the table that it reads, or the base of that view.
	guardian *schema.Table
	hasMasks bool
	// probed names the masked columns of whose clear values it could tell.
	probed []string
}

func newReadAccess(catalog *schema.Catalog, tree *syntax.Select, bound *plan.Select) readAccess {
	guardian := catalog.Guardian(bound.Table)
	a := readAccess{guardian: guardian, hasMasks: guardian.HasMasks()}
	if !a.hasMasks {
		return a
	}
	a.probed = slices.Clone(bound.Selection.Probed)
	for _, relation := range tree.Where {
		for _, name := range relation.Columns {
			a.probed = append(a.probed, name.Text)
		}
	}
	for _, ordering := range tree.OrderBy {
		if ordering.Nearest != nil {
			a.probed = append(a.probed, ordering.Column.Text)
		}
	}
	slices.Sort(a.probed)
	a.probed = slices.DeleteFunc(slices.Compact(a.probed), func(name string) bool { return guardian.MaskOf(name) == nil })
	return a
}

// admit finds the rights of the request's user. It does so for each request, so that a change reaches open connections.
func (x *execution) admit() (err error) {
	x.rights, err = x.request.State.Roles.Rights(x.options.User, x.engine.Cluster.Datacenter)
	return err
}

// applySelect is runSelect, as far as the user's rights go.
func (x *execution) applySelect(s *plan.Select, a *readAccess) error {
	// A trace's id cannot be guessed, and is told only to the client whose request it was.
	namesTrace := s.Table.Keyspace == trace.Keyspace && !s.Where.IsScan()
	if err := x.rights.MayRead(a.guardian); err != nil && !namesTrace {
		return err
	}
	if x.env.Masks = a.hasMasks && x.seesMasks(a.guardian); !x.env.Masks {
		return x.runSelect(s)
	}
	if err := x.rights.MayProbe(a.guardian, a.probed); err != nil {
		return err
	}
	return x.runSealed(s)
}

// runSealed encrypts the paging state, which holds the keys of a row, and those may be masked.
func (x *execution) runSealed(s *plan.Select) error {
	seal, err := x.rights.Seal()
	if err != nil {
		return err
	}
	if sealed := x.options.PagingState; len(sealed) > 0 {
		x.options = new(*x.options)
		if x.options.PagingState, err = seal.Open(nil, nil, sealed, s.Table.ID[:]); err != nil {
			return errPagingState
		}
	}
	if err := x.runSelect(s); err != nil || len(x.result.PagingState) == 0 {
		return err
	}
	x.result.PagingState = seal.Seal(nil, nil, x.result.PagingState, s.Table.ID[:])
	return nil
}

func (x *execution) seesMasks(table *schema.Table) bool {
	return x.rights.On(auth.Table(table.Keyspace, table.Name))&auth.Unmask == 0
}

// authorizeWrites takes a condition as a read, since the answer shows what is stored.
func (x *execution) authorizeWrites(writes ...*plan.Write) error {
	if x.rights.IsSuperuser() {
		return nil
	}
	for _, write := range writes {
		table := write.Table
		needed := auth.Modify
		if write.IsConditional() {
			needed |= auth.Select
			x.env.Masks = table.HasMasks() && x.seesMasks(table)
		}
		if err := x.rights.Require(needed, auth.Table(table.Keyspace, table.Name)); err != nil {
			return err
		}
		var probed []string
		for _, condition := range write.Conditions {
			if column := condition.Column; column.Mask != nil && !slices.Contains(probed, column.Name) {
				probed = append(probed, column.Name)
			}
		}
		if err := x.rights.MayProbe(table, probed); err != nil {
			return err
		}
	}
	return nil
}

// applyWrites is runWrites, with masks on the stored values that a failed condition reports.
func (x *execution) applyWrites(batch *plan.Batch) error {
	if err := x.runWrites(batch); err != nil || !x.env.Masks {
		return err
	}
	table, result := x.changes[0].Table, x.result
	stored, rows := slices.Clone(result.Data), result.RowCount
	result.Data, result.RowCount = result.Data[:0], 0
	for range rows {
		values := make([][]byte, len(result.Columns))
		for i, column := range result.Columns {
			values[i], stored = cutValue(stored)
			// The first column is [applied].
			if mask := table.MaskOf(column.Name); mask != nil && i > 0 {
				var err error
				if values[i], err = applyMask(mask, column.Type, values[i]); err != nil {
					return err
				}
			}
		}
		if err := result.addRow(values); err != nil {
			return err
		}
	}
	return nil
}

// cutValue takes the first value from a Result's Data.
func cutValue(data []byte) (value, rest []byte) {
	length, data := int32(binary.BigEndian.Uint32(data)), data[4:]
	if length < 0 {
		return nil, data
	}
	return data[:length], data[length:]
}

func applyMask(mask *schema.Mask, t *cql.Type, value []byte) ([]byte, error) {
	masking, err := expr.NewMasking(mask, t)
	if err != nil {
		return nil, err
	}
	return masking.Apply(value)
}
