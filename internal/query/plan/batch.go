package plan

import (
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/expr"
)

// Batch is a group of writes that are applied together.
type Batch struct {
	Kind   syntax.BatchKind
	Writes []*Write
	// Conditional is set if any of the writes is.
	Conditional bool

	timestamp expr.Expr
}

// NewBatch groups writes that were bound one by one.
func NewBatch(kind syntax.BatchKind, writes []*Write) (*Batch, error) {
	batch := &Batch{Kind: kind, Writes: writes}
	return batch, batch.check()
}

func (b *binder) bindBatch(source *syntax.Batch) (_ *Batch, err error) {
	if source.Using.TTL != nil {
		return nil, cql.Invalidf("Global TTL on the BATCH statement is not supported.")
	}
	batch := &Batch{Kind: source.Kind, Writes: make([]*Write, len(source.Statements))}
	for i, statement := range source.Statements {
		if batch.Writes[i], err = b.bindWrite(statement); err != nil {
			return nil, err
		}
	}
	if batch.timestamp, err = b.optional(source.Using.Timestamp, "[timestamp]", cql.Bigint); err != nil {
		return nil, err
	}
	return batch, batch.check()
}

func (b *Batch) check() error {
	var counters, others, timestamps, severalTables bool
	for _, w := range b.Writes {
		b.Conditional = b.Conditional || w.IsConditional()
		counters, others = counters || w.Table.IsCounter, others || !w.Table.IsCounter
		timestamps = timestamps || w.timestamp != nil
		severalTables = severalTables || w.Table.ID != b.Writes[0].Table.ID
	}
	switch {
	case b.timestamp != nil && b.Conditional:
		return cql.Invalidf("Cannot provide custom timestamp for conditional BATCH")
	case b.timestamp != nil && b.Kind == syntax.CounterBatch:
		return cql.Invalidf("Cannot provide custom timestamp for counter BATCH")
	case b.timestamp != nil && timestamps:
		return cql.Invalidf("Timestamp must be set either on BATCH or individual statements")
	case b.timestamp != nil && counters:
		return cql.Invalidf("Cannot provide custom timestamp for a BATCH containing counters")
	case b.Kind == syntax.CounterBatch && others:
		return cql.Invalidf("Cannot include non-counter statement in a counter batch")
	case counters && others:
		return cql.Invalidf("Counter and non-counter mutations cannot exist in the same batch")
	case b.Kind == syntax.LoggedBatch && counters:
		return cql.Invalidf("Cannot include a counter statement in a logged batch")
	case b.Conditional && severalTables:
		return cql.Invalidf("Batch with conditions cannot span multiple tables")
	}
	return nil
}

// Timestamp returns the batch's own timestamp, or else fallback.
func (b *Batch) Timestamp(env *expr.Env, fallback mutation.Timestamp) (mutation.Timestamp, error) {
	return evalTimestamp(b.timestamp, env, fallback)
}
