package replica

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/storage"
)

// countedViews counts commits, and stores nothing.
type countedViews struct{ commits atomic.Int32 }

func (*countedViews) AwaitRoom(context.Context) error { return nil }

func (v *countedViews) Commit(*metadata.State, []*mutation.Mutation, func(*storage.Derived) error) (<-chan struct{}, error) {
	v.commits.Add(1)
	return nil, nil
}

func TestWriteUnderANewViewWaitsForOlderOnes(t *testing.T) {
	state := &metadata.State{Header: metadata.Header{Fence: 2}, Catalog: schema.NewCatalog()}
	for _, text := range []string{
		"CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
		"CREATE TABLE k.t (p int PRIMARY KEY, v int)",
		"CREATE MATERIALIZED VIEW k.by_v AS SELECT * FROM k.t WHERE p IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, p)",
	} {
		parsed, err := syntax.Parse(text)
		if err == nil {
			state.Catalog, _, err = state.Catalog.Apply(parsed.(syntax.SchemaChange), schema.Context{})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		views := new(countedViews)
		r := &Replica{Views: views, wall: time.Now, running: map[uint64]int{1: 1}}
		done := make(chan error)
		go func() {
			done <- r.Publish(t.Context(), state, Unstamped, []*mutation.Mutation{{Table: state.Catalog.Keyspace("k").Table("t").Storage}})
		}()
		if time.Sleep(time.Second); views.commits.Load() != 0 {
			t.Error("the write overtook one that knows nothing of the view")
		}
		r.mu.Lock()
		clear(r.running)
		r.mu.Unlock()
		if err := <-done; err != nil || views.commits.Load() != 1 {
			t.Errorf("%d commits, and the error %v", views.commits.Load(), err)
		}
	})
}
