package query

import (
	"cmp"
	"slices"

	"github.com/sibyldb/sibyl/internal/coordinator"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/query/plan"
	"github.com/sibyldb/sibyl/internal/schema"
)

// transaction is a conditional write, or a batch that has one. It is the coordinator.Sink of its own read.
type transaction struct {
	*execution
	table *schema.Table
	key   mutation.Key
	// clauses holds the kind of IF clause on each row that has one.
	clauses map[string]string
	// needed has the keys of the rows that are tested, or whose lists are read.
	needed mutation.Partition
	// testsRows is set unless all conditions are on static cells, and readsFirst if any change reads a list.
	testsRows, readsFirst bool

	// tested is what the conditions see, and stored what changes to lists see.
	tested, stored mutation.LiveRows
	applied        bool
}

// staticRow is a key that no row has.
var staticRow = string(mutation.AllRows.End)

func (x *execution) runTransaction(isBatch bool) error {
	t := transaction{execution: x, table: x.changes[0].Table}
	read, err := t.planRead()
	if err != nil {
		return err
	}
	err = x.engine.Coordinator.Transact(&x.request, coordinator.Transaction{
		Table: t.table, Read: read, Timestamp: x.options.Timestamp, NewSink: t.restart, Decide: t.decide,
	})
	if err != nil {
		return err
	}
	return t.report(isBatch)
}

// planRead checks that the changes fit one transaction, and returns the read that their conditions need.
func (t *transaction) planRead() (*mutation.Read, error) {
	var needed mutation.Partition
	t.clauses = map[string]string{}
	for i := range t.changes {
		change := &t.changes[i]
		if change.Where.ListsPartitions() || i > 0 && t.key.Compare(change.Keys[0]) != 0 {
			return nil, cql.Invalidf("Batch with conditions cannot span multiple partitions")
		}
		if err := cmp.Or(change.CheckSingleRow(), t.noteClause(change)); err != nil {
			return nil, err
		}
		t.key, t.testsRows, t.readsFirst = change.Keys[0], t.testsRows || change.TestsRow(), t.readsFirst || change.ReadsFirst
		if change.TestsRow() || change.ReadsFirst {
			needed.Rows = append(needed.Rows, change.Rows...)
		}
	}
	needed.Normalize()
	t.needed = needed
	read := mutation.ReadRows(t.key, needed.Rows)
	if !t.testsRows {
		// The answer shows the first row, to tell a partition with no static cells from one that does not exist.
		read.Slices = []mutation.Slice{mutation.AllRows}
	}
	return read, nil
}

func (t *transaction) noteClause(change *plan.Change) error {
	row, clause := staticRow, change.Clause()
	if change.TestsRow() {
		row = string(change.Rows[0].Key)
	}
	switch other := t.clauses[row]; {
	case clause == "":
	case other == "" || other == clause:
		t.clauses[row] = clause
	case max(other, clause) == "IF conditions":
		return cql.Invalidf("Cannot mix IF conditions and %s for the same row", min(other, clause))
	default:
		return cql.Invalidf("Cannot mix IF EXISTS and IF NOT EXISTS conditions for the same row")
	}
	return nil
}

// restart forgets an attempt that did not count.
func (t *transaction) restart() coordinator.Sink {
	t.tested, t.stored, t.applied = mutation.LiveRows{}, mutation.LiveRows{}, false
	return t
}

func (t *transaction) Begin(_ mutation.Key, static *mutation.Row) error {
	if static != nil && t.readsFirst {
		t.stored.Static = static.Clone()
	}
	if static != nil && t.narrow(static) {
		t.tested.Static = static.Clone()
	}
	return nil
}

func (t *transaction) Row(row *mutation.Row) error {
	if t.readsFirst && t.needed.FindRow(row.Key) != nil {
		t.stored.Rows = append(t.stored.Rows, row.Clone())
	}
	if (t.clauses[string(row.Key)] != "" || !t.testsRows && len(t.tested.Rows) == 0) && t.narrow(row) {
		t.tested.Rows = append(t.tested.Rows, row.Clone())
	}
	if !t.testsRows && !t.readsFirst && len(t.tested.Rows) > 0 {
		return mutation.ErrStop
	}
	return nil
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

func (t *transaction) decide(timestamp mutation.Timestamp) (*mutation.Partition, error) {
	for i := range t.changes {
		if ok, err := t.changes[i].Holds(t.tested); !ok {
			return nil, err
		}
	}
	update := &mutation.Partition{Key: t.key}
	builder := plan.Builder{Timestamp: timestamp, Source: t.engine, InTransaction: true}
	for i := range t.changes {
		part := mutation.Partition{Key: t.key}
		if err := builder.Build(&t.changes[i], &part, t.stored); err != nil {
			return nil, err
		}
		update.Absorb(&part)
	}
	update.Normalize()
	if err := t.checkDerived(t.table, update, &builder); err != nil {
		return nil, err
	}
	if err := t.engine.Guardrails.CheckWrite(&t.result.Warnings, t.table, update); err != nil {
		return nil, err
	}
	t.applied = true
	return update, nil
}

// report answers with [applied], and where that is false with the rows that the conditions met.
func (t *transaction) report(isBatch bool) error {
	rows := t.tested.Rows
	if len(rows) == 0 && t.tested.Static != nil {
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
	view := expr.Row{PartitionKey: t.table.AppendKeyValues(nil, t.key), Static: t.tested.Static}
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
