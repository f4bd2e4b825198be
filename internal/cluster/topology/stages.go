package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cluster/repair"
	"github.com/sibyldb/sibyl/internal/cluster/replica"
	"github.com/sibyldb/sibyl/internal/cluster/ring"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/pace"
	"github.com/sibyldb/sibyl/internal/schema"
)

// work does this node's share of a stage.
func (w *Worker) work(ctx context.Context, state *metadata.State) error {
	if err := w.Replica.Drain(ctx, state.Stage); err != nil {
		return err
	}
	switch move, purge := state.Move, state.Purge; {
	case move != nil && move.Phase == metadata.Streaming:
		return w.stream(ctx, state)
	case move != nil && move.Phase == metadata.Cleaning:
		return w.clean(ctx, state)
	case move != nil:
		return nil
	case purge.Refuse < purge.Target:
		return w.settle(ctx, state)
	case purge.Horizon < purge.Refuse:
		return w.repair(ctx, state)
	}
	return nil
}

// stream pulls the data that this node gains.
func (w *Worker) stream(ctx context.Context, state *metadata.State) error {
	// Paxos state comes first: a replica that knows of a commit must have its data.
	var paxos, rows []repair.Job
	for _, keyspace := range userKeyspaces(state) {
		sources := repair.Incoming(state, keyspace, w.Cluster.ID)
		for _, table := range keyspace.Tables() {
			for _, job := range repair.Jobs(table, sources) {
				rows = append(rows, job)
				job.Storage = job.Storage.Paxos()
				paxos = append(paxos, job)
			}
		}
	}
	w.note(func(progress *Progress) { progress.Jobs = len(paxos) + len(rows) })
	if err := w.pull(ctx, state, paxos, ctx.Err); err != nil {
		return err
	}
	return w.pull(ctx, state, rows, ctx.Err)
}

// repair pulls, at a gentle pace, whatever the other replicas of this node's ranges have.
func (w *Worker) repair(ctx context.Context, state *metadata.State) error {
	var jobs []repair.Job
	for _, keyspace := range userKeyspaces(state) {
		sources := repair.Peers(state, keyspace, w.Cluster.ID, func(ring.Range) bool { return true })
		for _, table := range keyspace.Tables() {
			jobs = append(jobs, repair.Jobs(table, sources)...)
		}
	}
	w.note(func(progress *Progress) { progress.Jobs = len(jobs) })
	pacer := pace.New()
	return w.pull(ctx, state, jobs, func() error { return pacer.Rest(ctx) })
}

// pull runs all jobs, going on with the others when one fails, and then trying it again.
func (w *Worker) pull(ctx context.Context, state *metadata.State, jobs []repair.Job, pause func() error) error {
	progress := func(fetched int) error {
		w.note(func(progress *Progress) { progress.Bytes += int64(fetched) })
		return pause()
	}
	return w.persist(ctx, func() (failure error) {
		jobs = slices.DeleteFunc(jobs, func(job repair.Job) bool {
			err := ctx.Err()
			if err == nil && !w.Cluster.IsAlive(job.Peer) {
				err = fmt.Errorf("node %s is down", job.Peer)
			} else if err == nil {
				err = w.Puller.Pull(ctx, state, job, progress)
			}
			if failure = cmp.Or(failure, err); err == nil {
				w.note(func(progress *Progress) { progress.JobsDone++ })
			}
			return err == nil
		})
		return failure
	})
}

// clean deletes the data that this node has handed over. A node that leaves also hands over its hints.
func (w *Worker) clean(ctx context.Context, state *metadata.State) error {
	if state.Move.Leaving == w.Cluster.ID {
		w.Retire()
		return w.Hints.Flush(ctx, math.MaxInt64)
	}
	var errs []error
	for _, keyspace := range userKeyspaces(state) {
		var foreign []mutation.TokenRange
		for _, r := range state.Layout(keyspace).Read.Ranges() {
			if last := len(foreign) - 1; ring.Includes(r.Replicas, w.Cluster.ID) {
				continue
			} else if last >= 0 && foreign[last].Last+1 == r.First {
				foreign[last].Last = r.Last
			} else {
				foreign = append(foreign, r.TokenRange)
			}
		}
		var storages []mutation.StorageID
		for _, table := range keyspace.Tables() {
			storages = append(storages, table.Storage, table.Storage.Paxos())
		}
		errs = append(errs, w.Replica.Store.Erase(storages, foreign))
	}
	return errors.Join(errs...)
}

// settle finishes the writes from before the round's target that are still on their way: hints, batches and transactions.
func (w *Worker) settle(ctx context.Context, state *metadata.State) error {
	for table := range state.Catalog.StoredTables() {
		decide := func(key mutation.Key) (replica.Ballot, error) { return w.Decide(ctx, table, key) }
		if err := w.Replica.TidyAcceptors(ctx, table.Storage, state.Purge.Horizon, decide); err != nil && w.exists(table) {
			return err
		}
	}
	return w.Hints.Flush(ctx, state.Purge.Target)
}

func (w *Worker) exists(table *schema.Table) bool {
	now := w.Cluster.Log.State().Catalog.Find(table)
	return now != nil && now.Storage == table.Storage
}

func userKeyspaces(state *metadata.State) []*schema.Keyspace {
	return slices.DeleteFunc(slices.Clone(state.Catalog.Keyspaces()), func(k *schema.Keyspace) bool { return k.System })
}
