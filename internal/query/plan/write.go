package plan

import (
	"fmt"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Verb is the first word of a Write.
type Verb string

// The verbs.
const (
	Insert Verb = "INSERT"
	Update Verb = "UPDATE"
	Delete Verb = "DELETE"
)

// Write is a bound INSERT, UPDATE or DELETE.
type Write struct {
	Verb  Verb
	Table *schema.Table
	Where *Where
	// Conditions, IfExists and IfNotExists are its IF clause.
	Conditions            []*Condition
	IfExists, IfNotExists bool
	// StaticOnly is set where it changes and tests only static columns, and so names no row.
	StaticOnly bool
	// ReadsFirst is set where it changes a list by index or by value.
	ReadsFirst bool

	static, regular []*operation
	ttl, timestamp  expr.Expr
	json            *jsonRow
}

// IsConditional reports whether w has an IF clause.
func (w *Write) IsConditional() bool { return w.Clause() != "" }

func (b *binder) bindWrite(source syntax.Statement) (*Write, error) {
	switch source := source.(type) {
	case *syntax.Insert:
		w := &Write{Verb: Insert, IfNotExists: source.IfNotExists}
		return w, b.write(w, source.Table, source.Using, nil, func() error { return b.insert(w, source) })
	case *syntax.Update:
		w := &Write{Verb: Update, IfExists: source.IfExists}
		return w, b.write(w, source.Table, source.Using, source.If, func() error { return b.update(w, source) })
	case *syntax.Delete:
		w := &Write{Verb: Delete, IfExists: source.IfExists}
		return w, b.write(w, source.Table, source.Using, source.If, func() error { return b.delete(w, source) })
	}
	return nil, fmt.Errorf("%T does not read or write rows", source)
}

// write binds the parts that all writes share. Body binds the changes and the WHERE clause.
func (b *binder) write(w *Write, table syntax.QualifiedName, using syntax.Using, conditions []syntax.Condition, body func() error) (err error) {
	if err := b.use(table); err != nil {
		return err
	}
	if w.Table = b.Table; w.Table.Storage == 0 {
		return cql.Errorf(cql.Unauthorized, "%s keyspace is not user-modifiable.", w.Table.Keyspace)
	}
	if w.Table.IsView {
		return cql.Invalidf("Cannot directly modify a materialized view")
	}
	if w.ttl, err = b.optional(using.TTL, "[ttl]", cql.Int); err != nil {
		return err
	}
	if w.timestamp, err = b.optional(using.Timestamp, "[timestamp]", cql.Bigint); err != nil {
		return err
	}
	if len(conditions) > maxRelations {
		return cql.Invalidf("An IF clause may have at most %d conditions", maxRelations)
	}
	for i := range conditions {
		condition, err := b.condition(&conditions[i])
		if err != nil {
			return err
		}
		w.Conditions = append(w.Conditions, condition)
	}
	if w.IsConditional() && !b.hasConditions {
		// Its answer may show any column.
		b.hasConditions = true
		for _, column := range w.Table.Columns {
			if err := b.SpendOnColumn(column.Name, column.Type); err != nil {
				return err
			}
		}
	}
	if err := body(); err != nil {
		return err
	}
	if err := w.checkWhere(); err != nil {
		return err
	}
	return w.checkOptions()
}

func (w *Write) add(op *operation) {
	w.ReadsFirst = w.ReadsFirst || op.readsFirst
	if op.column.Kind == schema.Static {
		w.static = append(w.static, op)
	} else {
		w.regular = append(w.regular, op)
	}
}

func (w *Write) testsRegular() bool {
	return slices.ContainsFunc(w.Conditions, func(c *Condition) bool { return c.Column.Kind == schema.Regular })
}

// deletesRows reports whether w is a DELETE of whole rows.
func (w *Write) deletesRows() bool { return w.Verb == Delete && len(w.static)+len(w.regular) == 0 }

// namesRows reports whether w gives its rows' keys. In a compact table a key may leave out its last columns.
func (w *Write) namesRows() bool {
	return w.Where.namesRows() || w.Table.Compact && w.Verb != Delete && w.Where.restricts(schema.Clustering)
}

func (w *Write) checkWhere() error {
	where := w.Where
	w.StaticOnly = len(w.static) > 0 && len(w.regular) == 0 && !w.testsRegular() &&
		(w.Verb != Insert || !where.restricts(schema.Clustering))
	if i := slices.IndexFunc(where.all, (*Relation).isContains); i >= 0 {
		return cql.Invalidf("Cannot use %s with %s", w.Verb, where.all[i].Op)
	}
	noPartition, noClustering := where.unrestricted(w.Table.PartitionKey), where.unrestricted(w.Table.Clustering)
	switch {
	case len(where.Token) > 0:
		return cql.Invalidf("The token function cannot be used in WHERE clauses for %s statements", w.Verb)
	case len(noPartition) > 0:
		return cql.Invalidf("Some partition key parts are missing: %s", columnNames(noPartition))
	case where.IsScan():
		return cql.Invalidf("Only EQ and IN relation are supported on the partition key (unless you use the token() function) for %s statements", w.Verb)
	case w.StaticOnly && where.restricts(schema.Clustering):
		return cql.Invalidf("Invalid restrictions on clustering columns since the %s statement modifies only static columns", w.Verb)
	case w.Verb != Delete && slices.ContainsFunc(where.on(schema.Clustering), func(r *Relation) bool { return r.Op.IsRange() }):
		return cql.Invalidf("Slice restrictions are not supported on the clustering columns in %s statements", w.Verb)
	case w.Verb != Delete && !w.StaticOnly && len(noClustering) > 0 && !w.namesRows():
		return cql.Invalidf("Some clustering keys are missing: %s", columnNames(noClustering))
	}
	if err := where.checkClusteringServed(); err != nil {
		return err
	}
	if len(where.Filters) > 0 {
		var columns []*schema.Column
		for _, r := range where.Filters {
			columns = append(columns, r.first())
		}
		return cql.Invalidf("Non PRIMARY KEY columns found in where clause: %s ", columnNames(slices.Compact(columns)))
	}
	if w.IsConditional() {
		return w.checkConditionalWhere()
	}
	if len(w.regular) > 0 && !w.namesRows() {
		return cql.Invalidf("Range deletions are not supported for specific columns")
	}
	return nil
}

// CheckSingleRow refuses an IN, which no part of a transaction may have.
func (w *Write) CheckSingleRow() error {
	kind := "updates"
	if w.Verb == Delete {
		kind = "deletions"
	}
	switch {
	case w.Where.ListsPartitions():
		return cql.Invalidf("IN on the partition key is not supported with conditional %s", kind)
	case hasIn(w.Where.Prefix):
		return cql.Invalidf("IN on the clustering key columns is not supported with conditional %s", kind)
	}
	return nil
}

func (w *Write) checkConditionalWhere() error {
	const wholeKey = "DELETE statements must restrict all PRIMARY KEY columns with equality relations in order to "
	switch err := w.CheckSingleRow(); {
	case err != nil:
		return err
	case w.namesRows() || w.StaticOnly:
		return nil
	case len(w.regular) > 0 || w.deletesRows():
		return cql.Invalidf(wholeKey + "delete non static columns")
	}
	return cql.Invalidf(wholeKey + "use IF condition on non static columns")
}

func (w *Write) checkOptions() error {
	switch {
	case w.IsConditional() && w.Table.IsCounter:
		return cql.Invalidf("Conditional updates are not supported on counter tables")
	case w.IsConditional() && w.timestamp != nil:
		return cql.Invalidf("Cannot provide custom timestamp for conditional updates")
	case w.Table.IsCounter && w.timestamp != nil:
		return cql.Invalidf("Cannot provide custom timestamp for counter updates")
	case w.Table.IsCounter && w.ttl != nil:
		return cql.Invalidf("Cannot provide custom TTL for counter updates")
	}
	return nil
}

func (b *binder) update(w *Write, source *syntax.Update) (err error) {
	for i := range source.Set {
		op, err := b.assignment(&source.Set[i])
		if err != nil {
			return err
		}
		w.add(op)
	}
	w.Where, err = b.where(source.Where, false, nil)
	return err
}

func (b *binder) delete(w *Write, source *syntax.Delete) (err error) {
	for _, target := range source.Targets {
		op, err := b.deletion(target)
		if err != nil {
			return err
		}
		w.add(op)
	}
	w.Where, err = b.where(source.Where, false, nil)
	return err
}
