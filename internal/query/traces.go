package query

import (
	"fmt"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/coordinator"
	"github.com/sibyldb/sibyl/internal/query/system"
	"github.com/sibyldb/sibyl/internal/schema"
)

// readTraces answers x.read, on a table of system_traces, from the nodes that keep the sessions.
func (x *execution) readTraces(table *schema.Table, sink coordinator.Sink) error {
	var ids []uuid.UUID
	if x.read.Keys != nil {
		ids = make([]uuid.UUID, 0, len(x.read.Keys))
	}
	for _, key := range x.read.Keys {
		if id, err := uuid.FromBytes(key.Bytes); err == nil {
			ids = append(ids, id)
		}
	}
	sessions, silent, err := x.engine.Traces.Find(x.request.Context, ids)
	if err != nil {
		return err
	}
	if len(silent) > 0 {
		x.warn(fmt.Sprintf("Traces may be missing, since these nodes did not answer: %v", silent))
	}
	return x.read.Replay(system.ReadTraces(x.engine.Node, table, sessions), coordinator.Resolve(&x.request, table, sink))
}
