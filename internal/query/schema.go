package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/plan"
	"github.com/sibyldb/sibyl/internal/schema"
)

// spreadTimeout bounds the wait for live nodes to learn of a schema change. It is within drivers' default timeouts.
const spreadTimeout = 1500 * time.Millisecond

func (x *execution) changeSchema(s *Statement) error {
	if err := x.checkViewFilter(s); err != nil {
		return err
	}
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
	x.spread(s, change)
	if x.result.Warnings = append(x.result.Warnings, change.Warnings...); change.Action != "" {
		x.result.Kind, x.result.Change = SchemaChange, change
		x.result.Warnings = append(x.result.Warnings, x.engine.Advise(x.engine.Cluster.Log.State(), change)...)
	}
	return nil
}

// checkViewFilter binds the WHERE clause of a new view, which the catalog cannot do itself.
func (x *execution) checkViewFilter(s *Statement) error {
	create, ok := s.tree.(*syntax.CreateView)
	if !ok {
		return nil
	}
	catalog, change, err := x.request.State.Catalog.Apply(create, schema.Context{Keyspace: s.keyspace})
	if err != nil || change.Action == "" {
		return nil //nolint:nilerr // The cluster gives the verdict, by a catalog that may be newer.
	}
	_, err = plan.ViewFilter(catalog, catalog.Keyspace(change.Keyspace).View(change.Name))
	return err
}

// spread waits until the live nodes know of a change, so that the client may use it through any of them.
func (x *execution) spread(s *Statement, change schema.Change) {
	c := x.engine.Cluster
	ctx, cancel := context.WithTimeout(x.request.Context, spreadTimeout)
	defer cancel()
	switch s.tree.(type) {
	case *syntax.CreateIndex, *syntax.CreateView:
		if _, err := c.Log.Await(ctx, func(s *metadata.State) bool { return len(s.Catalog.Builds()) == 0 }); err != nil {
			x.warn("It is being built, and cannot be read until every node has finished; see nodetool viewbuildstatus")
		}
	}
	state := c.Log.State()
	if len(state.Nodes) == 1 {
		return
	}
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
