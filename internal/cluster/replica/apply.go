package replica

import (
	"context"
	"math"
	"slices"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cluster/ring"
	"github.com/sibyldb/sibyl/internal/index"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/storage"
)

// Stamp is the time on a write's index entries. Unlike a CQL timestamp, it is never a client's.
// A write comes with the stamp under which its entries on other nodes were stored, or with one of these.
type Stamp = mutation.Timestamp

const (
	// Unstamped has the replica store those entries first.
	Unstamped Stamp = 0
	// Streamed is for data that moves between nodes, as the indexes do, while no entry is removed.
	Streamed Stamp = math.MaxInt64
)

// Views keeps materialized views in step with their base tables.
type Views interface {
	// AwaitRoom waits while too many updates are undelivered.
	AwaitRoom(ctx context.Context) error
	// Commit is Store.Derive, and adds the updates of views. Any channel that it returns is closed once they can be read.
	Commit(state *metadata.State, mutations []*mutation.Mutation, fill func(*storage.Derived) error) (<-chan struct{}, error)
}

// Entries returns the index entries of some writes: those that each of a write's replicas
// keeps beside it, and those that lie apart, and must be stored before it is.
func Entries(state *metadata.State, mutations []*mutation.Mutation, stamp Stamp) (beside, apart []*mutation.Mutation) {
	for _, m := range mutations {
		family := state.Catalog.FamilyOf(m.Table)
		if family == nil {
			continue
		}
		for _, on := range family.Indexes {
			for _, entry := range index.Entries(family.Base, on, &m.Partition) {
				if write := entry.Mutation(on, stamp); on.IsGlobal() && !sharesReplicas(state, family, m.Key, write.Key) {
					write.Epoch, write.Created = m.Epoch, m.Created
					apart = append(apart, write)
				} else {
					beside = append(beside, write)
				}
			}
		}
	}
	return beside, apart
}

func sharesReplicas(state *metadata.State, family *schema.Family, a, b mutation.Key) bool {
	if len(state.Nodes) == 1 {
		return true
	}
	layout := state.Layout(family.Keyspace)
	return layout.Other == nil && ring.SameNodes(layout.Read.Replicas(a.Token), layout.Read.Replicas(b.Token))
}

// Apply is Publish and then Store.Sync.
func (r *Replica) Apply(ctx context.Context, state *metadata.State, stamp Stamp, mutations []*mutation.Mutation) error {
	if err := r.Publish(ctx, state, stamp, mutations); err != nil {
		return err
	}
	return r.Store.Sync()
}

// Publish is Store.Publish, and also keeps indexes and views. Every write to a table comes here or to Update.
// Call it between Enter and Exit. It fails with a *FloorError if the stamp is too old.
func (r *Replica) Publish(ctx context.Context, state *metadata.State, stamp Stamp, mutations []*mutation.Mutation) error {
	if !slices.ContainsFunc(mutations, func(m *mutation.Mutation) bool { return state.Catalog.Family(m.Table) != nil }) {
		return r.Store.Publish(mutations)
	}
	for {
		own := r.Stamp()
		beside, apart := Entries(state, mutations, own)
		lowest := own
		if len(apart) > 0 && stamp != Unstamped {
			lowest = min(own, stamp)
		} else if len(apart) > 0 {
			if err := r.StoreEntries(ctx, apart); err != nil {
				return err
			}
		}
		r.countEntries(state, mutations, beside)
		err := r.commitAbove(ctx, state, lowest, mutations, func() error { return r.Store.Publish(append(beside, mutations...)) },
			func(derived *storage.Derived) error { derived.Mutations = beside; return nil })
		if low, refused := err.(*FloorError); !refused || len(apart) > 0 && stamp != Unstamped && stamp < low.Floor { //nolint:errorlint // It is never wrapped.
			return err
		}
	}
}

// KeepsAllEntries reports whether no write to a table can have an entry that lies apart.
func KeepsAllEntries(state *metadata.State, table mutation.StorageID) bool {
	family := state.Catalog.FamilyOf(table)
	return family == nil || len(state.Nodes) == 1 || !slices.ContainsFunc(family.Indexes, (*schema.Index).IsGlobal)
}

// Update is Store.Update, and also keeps indexes and views. It is only for tables that pass KeepsAllEntries.
func (r *Replica) Update(ctx context.Context, state *metadata.State, mutations []*mutation.Mutation, fill func() error) error {
	if !slices.ContainsFunc(mutations, func(m *mutation.Mutation) bool { return state.Catalog.Family(m.Table) != nil }) {
		return r.Store.Update(mutations, fill)
	}
	derive := func(derived *storage.Derived) error {
		err := fill()
		derived.Mutations, _ = Entries(state, mutations, r.Stamp())
		r.countEntries(state, nil, derived.Mutations)
		return err
	}
	return r.commitAbove(ctx, state, Streamed, mutations, func() error { return r.Store.Derive(mutations, derive) }, derive)
}

// commitAbove commits mutations unless the floor is above stamp: by plain if they have no views, or else with fill.
func (r *Replica) commitAbove(ctx context.Context, state *metadata.State, stamp Stamp, mutations []*mutation.Mutation,
	plain func() error, fill func(*storage.Derived) error,
) error {
	var hasViews bool
	var newestBuild mutation.StorageID
	for _, m := range mutations {
		if family := state.Catalog.FamilyOf(m.Table); family != nil {
			for _, view := range family.Views {
				hasViews, newestBuild = true, max(newestBuild, view.Pending)
			}
		}
	}
	if !hasViews {
		return r.floor.admit(stamp, plain)
	}
	// A write from before a build tells its storage nothing. If it landed after this one, it would retract none of this one's rows.
	if uint64(newestBuild) > r.drainedBuild.Load() {
		if err := r.Drain(ctx, state.Fence); err != nil {
			return err
		}
		r.drainedBuild.Store(uint64(newestBuild))
	}
	if err := r.Views.AwaitRoom(ctx); err != nil {
		return err
	}
	var visible <-chan struct{}
	err := r.floor.admit(stamp, func() (err error) {
		visible, err = r.Views.Commit(state, mutations, fill)
		return err
	})
	if err != nil || visible == nil {
		return err
	}
	select {
	case <-visible:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Replica) countEntries(state *metadata.State, mutations, beside []*mutation.Mutation) {
	count := len(beside)
	for _, m := range mutations {
		if family := state.Catalog.Family(m.Table); family != nil && family.Index(m.Table) != nil {
			count += len(m.Rows)
		}
	}
	r.entriesWritten.Add(int64(count))
}

// EntriesWritten returns how many index entries this node has stored since it started.
func (r *Replica) EntriesWritten() int64 { return r.entriesWritten.Load() }
