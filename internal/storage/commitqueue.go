package storage

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// commitQueue gathers the writes that arrive during one fsync, so that they share the next.
type commitQueue struct {
	// turn is filled by the leader of the group that is being committed.
	turn     chan struct{}
	mu       sync.Mutex
	open     *commitGroup
	lastSize int
	// crowd is about the most writes that two groups in a row have lately held.
	crowd int
	// lastCommit is how long the last commit took. turn guards it.
	lastCommit time.Duration

	// unsynced counts the commits that can be read but are not yet on disk.
	unsynced atomic.Int64
	// failure is the first failed sync. What reached the disk is then unknown, so no later write is taken.
	failure atomic.Pointer[error]
	rider   atomic.Pointer[rider]
}

// failed returns the first failed sync, or nil. After one, even a flush must be refused: Pebble panics when it closes the broken log.
func (q *commitQueue) failed() error {
	if failure := q.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

type commitGroup struct {
	// mutations are the blind writes, which the leader commits. Other members wait only for the sync.
	mutations []*mutation.Mutation
	members   int
	// full is closed when the group reaches wanted. It is nil unless the leader waits for that.
	full   chan struct{}
	wanted int
	done   sync.WaitGroup
	err    error
}

// commitTogether commits blind mutations, if any, with those of others. It returns when they, and all that could be read before, are on disk.
func (s *Store) commitTogether(mutations []*mutation.Mutation) error {
	group, leads := s.commits.join(mutations)
	if !leads {
		group.done.Wait()
		return group.err
	}
	s.commits.turn <- struct{}{}
	defer func() { <-s.commits.turn }()
	defer group.done.Done()
	s.commits.gather(group)
	began := time.Now()
	group.err = errCommitBroke
	w := s.newWriter()
	defer w.release()
	err := s.locks.hold(group.mutations, false, func() error { return w.publish(group.mutations) })
	if err == nil {
		err = s.syncLog()
	}
	group.err = err
	s.commits.lastCommit = time.Since(began)
	return group.err
}

// syncLog puts all that is visible on disk. The log is ordered, so syncing an empty entry covers the earlier ones.
func (s *Store) syncLog() error {
	if s.commits.unsynced.Load() == 0 || s.commits.failed() != nil {
		return s.commits.failed()
	}
	batch := s.db.NewBatch()
	defer batch.Close()
	// Apply would end the process if the sync failed.
	if err := cmp.Or(batch.LogData(nil, nil), s.db.ApplyNoSyncWait(batch, pebble.Sync)); err != nil {
		return err
	}
	if err := batch.SyncWait(); err != nil {
		failure := fmt.Errorf("the commit log could not be synced, so writes are refused until a restart: %w", err)
		if s.commits.failure.CompareAndSwap(nil, &failure) {
			s.log.Error(failure.Error())
		}
		return failure
	}
	return nil
}

// errCommitBroke is what a group's members see if its leader panics.
var errCommitBroke = errors.New("the commit of this write did not finish")

func (q *commitQueue) join(mutations []*mutation.Mutation) (group *commitGroup, leads bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if leads = q.open == nil; leads {
		q.open = &commitGroup{mutations: make([]*mutation.Mutation, 0, q.lastSize)}
		q.open.done.Add(1)
	}
	q.open.mutations = append(q.open.mutations, mutations...)
	if q.open.members++; q.open.full != nil && q.open.members >= q.open.wanted {
		close(q.open.full)
		q.open.full = nil
	}
	return q.open, leads
}

const (
	// minCrowd is the load below which a write never waits for others.
	minCrowd      = 32
	maxGatherTime = time.Millisecond
)

// gather lets a group fill, and then closes it. Under load, the last group's
// writers are about to come back. Waiting until half the crowd is here halves
// the fsyncs, and is given up after as long as one takes.
func (q *commitQueue) gather(group *commitGroup) {
	// Requests come in bursts: let those that are already running join.
	runtime.Gosched()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.crowd = max(q.crowd-(q.crowd+15)/16, q.lastSize+group.members)
	if group.wanted = q.crowd / 2; q.crowd >= minCrowd && group.members < group.wanted {
		full := make(chan struct{})
		group.full = full
		q.mu.Unlock()
		timer := time.NewTimer(min(q.lastCommit, maxGatherTime))
		select {
		case <-full:
			timer.Stop()
		case <-timer.C:
		}
		q.mu.Lock()
	}
	q.open, q.lastSize = nil, group.members
}
