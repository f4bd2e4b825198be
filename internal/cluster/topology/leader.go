package topology

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cluster/ring"
	"github.com/sibyldb/sibyl/internal/cluster/transport"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/pace"
)

const (
	// pollTime is how long a node holds back its report while its work goes on.
	pollTime = time.Second
	// complaintInterval is how often the leader logs which node a move waits for.
	complaintInterval = 10 * time.Second
)

// report answers the leader with this node's Progress, as soon as it has finished the request's stage.
func (w *Worker) report(ctx context.Context, request transport.Request) ([]byte, error) {
	if _, err := w.Cluster.Log.CatchUp(ctx, request.From, request.Epoch); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, pollTime)
	defer cancel()
	for {
		w.mu.Lock()
		progress, changed := w.progress, w.finished
		w.mu.Unlock()
		if progress.Stage > request.Epoch || progress.Stage == request.Epoch && progress.Done || ctx.Err() != nil {
			return json.Marshal(w.Progress())
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// lead takes one step after another, until this node no longer leads.
func (w *Worker) lead(ctx context.Context) {
	for ctx.Err() == nil {
		state := w.Cluster.Log.State()
		// A move that is asked for comes before the rest of a repair round.
		outdated := func(s *metadata.State) bool {
			return s.Stage != state.Stage || s.Move == nil && !reflect.DeepEqual(s.NextMove(), state.NextMove())
		}
		w.until(ctx, outdated, func(ctx context.Context) {
			command, err := w.nextStep(ctx, state)
			if err == nil {
				_, err = w.Cluster.Log.Submit(ctx, command)
			}
			if err != nil {
				_ = pace.Sleep(ctx, maxRetry)
			}
		})
	}
}

// nextStep waits until a step may be taken, and returns it.
func (w *Worker) nextStep(ctx context.Context, state *metadata.State) (metadata.Command, error) {
	if move := cmp.Or(state.Move, state.NextMove()); move != nil {
		// Also before a move begins: it would only stall, and burden writes, while a node is down.
		if _, err := w.awaitAll(ctx, state, state.Move != nil); err != nil {
			return metadata.Command{}, err
		}
		step := &metadata.StepCommand{Stage: state.Stage}
		if state.Move == nil && move.Joining != uuid.Nil && move.Leaving == uuid.Nil {
			step.Tokens = ring.Allocate(state.Ring(), state.Node(move.Joining).Node)
		}
		return metadata.Command{Step: step}, nil
	}
	if len(state.Catalog.Builds()) > 0 {
		_, err := w.awaitAll(ctx, state, true)
		return metadata.Command{Built: &metadata.StepCommand{Stage: state.Stage}}, err
	}
	purge := state.Purge
	if purge.Horizon == purge.Target {
		due := time.Unix(int64(purge.Target), 0).Add(metadata.ClockSlack + w.RepairInterval)
		if err := pace.Sleep(ctx, max(time.Until(due), min(w.RepairInterval, time.Minute))); err != nil {
			return metadata.Command{}, err
		}
	}
	slowestClock, err := w.awaitAll(ctx, state, true)
	switch {
	case purge.Refuse < purge.Target:
		purge.Refuse = purge.Target
	case purge.Horizon < purge.Refuse:
		purge.Horizon = purge.Refuse
	default:
		purge.Target = max(purge.Target, slowestClock-mutation.Seconds(metadata.ClockSlack.Seconds()))
	}
	return metadata.Command{Purge: &metadata.PurgeCommand{Stage: state.Stage, Purge: purge}}, err
}

// awaitAll waits until each node that is not lost answers or, if finished is
// set, has finished the stage. It returns the earliest of their clocks.
func (w *Worker) awaitAll(ctx context.Context, state *metadata.State, finished bool) (mutation.Seconds, error) {
	clocks := slices.Repeat([]mutation.Seconds{math.MaxInt64}, len(state.Nodes))
	var stage uint64
	if finished {
		stage = state.Stage
	}
	var waiting sync.WaitGroup
	for i, node := range state.Nodes {
		// A node without tokens holds nothing and serves no client, so only its own move needs it.
		isNeeded := node.Status != metadata.Joining || node.ID == cmp.Or(state.Move, state.NextMove(), new(metadata.Move)).Joining
		if isNeeded && !node.Lost {
			waiting.Go(func() { clocks[i] = w.await(ctx, node.ID, stage) })
		}
	}
	waiting.Wait()
	return slices.Min(clocks), ctx.Err()
}

func (w *Worker) await(ctx context.Context, node uuid.UUID, stage uint64) mutation.Seconds {
	complained := time.Now()
	for wait := minRetry; ctx.Err() == nil; {
		var progress Progress
		body, err := w.Cluster.Transport.Call(ctx, node, transport.Message{Verb: transport.Task, Epoch: stage, Timeout: 2 * pollTime})
		if err == nil {
			err = json.Unmarshal(body, &progress)
		}
		if err == nil && (stage == 0 || progress.Stage == stage && progress.Done) {
			return progress.Clock
		}
		if state := w.Cluster.Log.State(); time.Since(complained) > complaintInterval && cmp.Or(state.Move, state.NextMove()) != nil {
			complained = time.Now()
			if err != nil {
				progress.Problem = err.Error() + "; start it, or give it up with nodetool removenode"
			}
			w.Logger.Info("a change to the ring is waiting for a node", "node", node,
				"ranges", progress.Jobs, "done", progress.JobsDone, "problem", progress.Problem)
		}
		if err != nil || progress.Stage > stage {
			_ = pace.Sleep(ctx, wait)
			wait = min(2*wait, maxRetry)
		}
	}
	return 0
}
