package storage

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// commitQueue gathers the blind writes that arrive during one fsync, so that they share the next.
type commitQueue struct {
	// turn is held by the leader of the group that is being committed.
	turn     sync.Mutex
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

// failed returns the first write or sync that failed, or nil.
func (q *commitQueue) failed() error {
	if failure := q.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

type commitGroup struct {
	mutations []*mutation.Mutation
	// full is closed when the group reaches wanted. It is nil unless the leader waits for that.
	full   chan struct{}
	wanted int
	done   sync.WaitGroup
	err    error
}

// Apply stores normalized mutations, all or none, each for a different
// partition. It returns when they are on disk.
func (s *Store) Apply(mutations []*mutation.Mutation) error {
	defer s.observeWrite(mutations, nil, s.timeWrite(mutations))
	// A range tombstone is cut to fit among those already stored, so it is not blind.
	if slices.ContainsFunc(mutations, func(m *mutation.Mutation) bool { return len(m.Ranges) > 0 }) {
		return s.commit(mutations, true, nil)
	}
	group, leads := s.commits.join(mutations)
	if !leads {
		group.done.Wait()
		return group.err
	}
	s.commits.turn.Lock()
	defer s.commits.turn.Unlock()
	defer group.done.Done()
	s.commits.gather(group)
	began := time.Now()
	group.err = errCommitBroke
	group.err = s.commit(group.mutations, false, nil)
	s.commits.lastCommit = time.Since(began)
	return group.err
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
	if q.open.full != nil && len(q.open.mutations) >= q.open.wanted {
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
	q.crowd = max(q.crowd-(q.crowd+15)/16, q.lastSize+len(group.mutations))
	if group.wanted = q.crowd / 2; q.crowd >= minCrowd && len(group.mutations) < group.wanted {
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
	q.open, q.lastSize = nil, len(group.mutations)
}

// Update is Apply for mutations that depend on stored data. It locks their
// partitions against all other writes and calls fill, which reads them and
// completes the mutations, or leaves them empty. When Update returns, what fill
// read is on disk too.
func (s *Store) Update(mutations []*mutation.Mutation, fill func() error) error {
	return s.Derive(mutations, func(*Derived) error { return fill() })
}

// Derived is what is stored in the same commit as the mutations that it follows from.
type Derived struct {
	// Mutations are blind and without range tombstones. They may be for any partitions.
	Mutations []*mutation.Mutation
	writer    *writer
}

// Put stores a record, or deletes it if its Value is nil.
func (d *Derived) Put(group string, record Record) { d.writer.putRecords(group, record) }

// Derive is Update for a fill that may add to the commit.
func (s *Store) Derive(mutations []*mutation.Mutation, fill func(*Derived) error) error {
	return s.commitObserved(mutations, fill)
}

// Sync returns once every write that can be read is on disk.
func (s *Store) Sync() error { return s.commit(nil, false, nil) }

// commit is the one way in for every mutation. It waits for the disk only after it has let go of the locks.
func (s *Store) commit(mutations []*mutation.Mutation, alone bool, fill func(*Derived) error) error {
	if err := s.CheckRoom(); err != nil && len(mutations) > 0 {
		return err
	}
	w := s.newWriter()
	defer w.release()
	err := s.locks.hold(mutations, alone, func() error {
		if fill == nil {
			return w.publish(mutations)
		}
		derived := Derived{writer: w}
		if err := fill(&derived); err != nil {
			return err
		}
		if len(derived.Mutations) == 0 {
			return w.publish(mutations)
		}
		s.rewriting.RLock()
		defer s.rewriting.RUnlock()
		return w.publish(append(derived.Mutations, mutations...))
	})
	if err != nil {
		return err
	}
	return w.awaitSync()
}

// rewrite lets change store a partition in a form that reads the same. Losing that in a crash is harmless, so it is not synced.
func (s *Store) rewrite(token int64, change func(*writer) error) error {
	w := s.newWriter()
	defer w.release()
	lock := &s.locks[stripeOf(token)]
	lock.Lock()
	defer lock.Unlock()
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	if err := change(w); err != nil {
		return err
	}
	return w.publishUnsynced()
}
