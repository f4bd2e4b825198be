package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
)

// spreadTimeout bounds the wait for live nodes to learn of a schema change. It is within drivers' default timeouts.
const spreadTimeout = 1500 * time.Millisecond

func (x *execution) changeSchema(s *Statement) error {
	ctx, cancel := context.WithTimeout(x.request.Context, x.engine.SchemaTimeout)
	defer cancel()
	change, err := x.engine.Cluster.Log.Submit(ctx, metadata.Command{Schema: &metadata.SchemaCommand{
		Statement: s.text, Keyspace: s.keyspace, Timestamp: x.engine.Coordinator.Clock.Next(), Seed: uuid.New(),
	}})
	if errors.Is(err, metadata.ErrNoQuorum) {
		return &cql.Error{
			Code: cql.WriteTimeout, Consistency: cql.Quorum, Required: 1, WriteType: cql.SimpleWrite,
			Message: fmt.Sprintf("The schema change timed out, and may yet be applied: %v", err),
		}
	} else if err != nil {
		return err
	}
	x.spread(change)
	if x.result.Warnings = append(x.result.Warnings, change.Warnings...); change.Action != "" {
		x.result.Kind, x.result.Change = SchemaChange, change
		x.result.Warnings = append(x.result.Warnings, x.engine.Advise(x.engine.Cluster.Log.State(), change)...)
	}
	return nil
}

// spread waits until the live nodes know of a change, so that the client may use it through any of them.
func (x *execution) spread(change schema.Change) {
	c := x.engine.Cluster
	state := c.Log.State()
	if len(state.Nodes) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(x.request.Context, spreadTimeout)
	defer cancel()
	var others []uuid.UUID
	for _, node := range state.Nodes {
		if node.ID != c.ID && c.IsAlive(node.ID) {
			others = append(others, node.ID)
		}
	}
	c.Log.Spread(ctx, others, state.Epoch)
	if change.Target != schema.KeyspaceTarget {
		return
	}
	if _, err := c.Log.Await(ctx, func(s *metadata.State) bool { _, moving := s.Settled[change.Keyspace]; return !moving }); err != nil {
		x.warn("The data of keyspace " + change.Keyspace + " is moving to its new replicas, and the old replication holds until it has; see nodetool describecluster")
	}
}
