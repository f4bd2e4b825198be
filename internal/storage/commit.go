package storage

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// Apply stores normalized mutations, all or none, each for a different
// partition. It returns when they are on disk.
func (s *Store) Apply(mutations []*mutation.Mutation) error {
	// A range tombstone is cut to fit among those already stored, so it is not blind.
	if slices.ContainsFunc(mutations, func(m *mutation.Mutation) bool { return len(m.Ranges) > 0 }) {
		return s.Derive(mutations, func(*Derived) error { return nil })
	}
	defer s.observeWrite(mutations, nil, s.timeWrite(mutations))
	if err := s.CheckRoom(); err != nil {
		return err
	}
	return s.commitTogether(mutations)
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
	var derived Derived
	watch := s.timeWrite(mutations)
	defer func() { s.observeWrite(mutations, derived.Mutations, watch) }()
	if err := s.CheckRoom(); err != nil {
		return err
	}
	w := s.newWriter()
	defer w.release()
	derived.writer = w
	err := s.locks.hold(mutations, true, func() error {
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
	// Only the wait for the disk is shared, so that the leader of a group never reads.
	return s.Sync()
}

// Sync returns once every write that can be read is on disk.
func (s *Store) Sync() error {
	if s.commits.unsynced.Load() == 0 {
		return s.commits.failed()
	}
	return s.commitTogether(nil)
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
