package query

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/coordinator"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/query/plan"
	"github.com/sibyldb/sibyl/internal/schema"
)

// transaction is a conditional write, or a batch that has one.
type transaction struct {
	*execution
	table  *schema.Table
	key    mutation.Key
	stored coordinator.Snapshot
	// firstOnly is set where no particular row is needed.
	firstOnly bool
	applied   bool
}

func (x *execution) runTransaction(isBatch bool) error {
	t := transaction{execution: x, table: x.table(x.changes[0].Table)}
	read, err := t.planRead()
	if err != nil {
		return err
	}
	err = x.engine.Coordinator.Transact(&x.request, coordinator.Transaction{Table: t.table, Read: read, Sink: &t, Decide: t.decide})
	if err != nil {
		return err
	}
	return t.report(isBatch)
}

// planRead checks that the changes fit one transaction, and returns the read that their conditions need.
func (t *transaction) planRead() (*mutation.Read, error) {
	var needed mutation.Partition
	// clauses holds the kind of IF clause on each row. The static row's key is one that no row has.
	clauses := map[string]string{}
	for i := range t.changes {
		change := &t.changes[i]
		if change.Where.ListsPartitions() {
			return nil, cql.Invalidf("Batch with conditions cannot span multiple partitions (you cannot use IN in partition key)")
		}
		if i == 0 {
			t.key = change.Keys[0]
		} else if t.key.Compare(change.Keys[0]) != 0 {
			return nil, cql.Invalidf("Batch with conditions cannot span multiple partitions")
		}
		if change.TestsRow() || change.ReadsFirst {
			needed.Rows = append(needed.Rows, change.Rows...)
		}
		if clause := change.Clause(); clause != "" {
			row := string(mutation.AllRows.End)
			if change.TestsRow() {
				row = string(change.Rows[0].Key)
			}
			if other := clauses[row]; other != "" && other != clause {
				kinds := []string{other, clause}
				if slices.Sort(kinds); kinds[1] == "IF conditions" {
					slices.Reverse(kinds)
				} else {
					kinds[1] += " conditions"
				}
				return nil, cql.Invalidf("Cannot mix %s and %s for the same row", kinds[0], kinds[1])
			}
			clauses[row] = clause
		}
	}
	needed.Normalize()
	read := mutation.ReadRows(t.key, needed.Rows)
	if len(needed.Rows) == 0 {
		// The answer tells a partition with no static cells from one that does not exist.
		read.Slices, t.firstOnly = []mutation.Slice{mutation.AllRows}, true
	}
	return read, nil
}

func (t *transaction) Begin(key mutation.Key, static *mutation.Row) error {
	if static == nil || !t.narrow(static) {
		return nil
	}
	return t.stored.Begin(key, static)
}

func (t *transaction) Row(row *mutation.Row) error {
	if !t.narrow(row) {
		return nil
	}
	if err := t.stored.Row(row); err != nil || !t.firstOnly {
		return err
	}
	return mutation.ErrStop
}

func (*transaction) End() error { return nil }

// narrow keeps the cells that concern the transaction, and reports whether the row is still live.
func (t *transaction) narrow(row *mutation.Row) bool {
	row.Filter(func(cell *mutation.Cell) bool {
		column := t.table.ColumnByID(cell.Column)
		return slices.ContainsFunc(t.changes, func(c plan.Change) bool { return c.Concerns(column) })
	})
	return len(row.Cells) > 0 || row.Marker.IsLive(t.request.Now)
}

func (t *transaction) decide() (*mutation.Partition, error) {
	for i := range t.changes {
		if ok, err := t.changes[i].Holds(t.stored.LiveRows); !ok {
			return nil, err
		}
	}
	update := &mutation.Partition{Key: t.key}
	builder := plan.Builder{Timestamp: t.engine.Timestamps.Near(t.options.Timestamp), Source: t.engine}
	for i := range t.changes {
		part := mutation.Partition{Key: t.key}
		if err := builder.Build(&t.changes[i], &part, t.stored.LiveRows); err != nil {
			return nil, err
		}
		update.Absorb(&part)
	}
	update.Normalize()
	t.applied = true
	return update, nil
}

// report answers with [applied], and where that is false with the rows that the conditions met.
func (t *transaction) report(isBatch bool) error {
	rows := t.stored.Rows
	if len(rows) == 0 && t.stored.Static != nil {
		rows = []*mutation.Row{nil}
	}
	var shown []*schema.Column
	if t.applied || len(rows) == 0 {
		rows = []*mutation.Row{nil}
	} else {
		shown = t.testedColumns(isBatch)
	}
	columns := []cql.Column{{Keyspace: t.table.Keyspace, Table: t.table.Name, Name: "[applied]", Type: cql.Boolean}}
	for _, column := range shown {
		columns = append(columns, cql.Column{Keyspace: t.table.Keyspace, Table: t.table.Name, Name: column.Name, Type: column.Type})
	}
	t.result.setColumns(columns)
	view := expr.Row{PartitionKey: t.table.AppendKeyValues(nil, t.key), Static: t.stored.Static}
	for _, view.Regular = range rows {
		values := [][]byte{cql.EncodeBool(t.applied)}
		for _, column := range shown {
			values = append(values, view.Value(column))
		}
		if err := t.result.addRow(values); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) testedColumns(isBatch bool) (columns []*schema.Column) {
	if isBatch {
		columns = slices.Concat(t.table.PartitionKey, t.table.Clustering)
	}
	for _, change := range t.changes {
		if change.IfExists || change.IfNotExists {
			return t.table.Columns
		}
		for _, kind := range []schema.ColumnKind{schema.Regular, schema.Static} {
			for _, condition := range change.Conditions {
				if condition.Column.Kind == kind && !slices.Contains(columns, condition.Column) {
					columns = append(columns, condition.Column)
				}
			}
		}
	}
	return columns
}
