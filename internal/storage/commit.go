package storage

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// Apply is Publish and then Sync.
func (s *Store) Apply(mutations []*mutation.Mutation) error {
	if err := s.Publish(mutations); err != nil {
		return err
	}
	return s.Sync()
}

// Publish makes normalized mutations visible, all or none, each for a different partition.
func (s *Store) Publish(mutations []*mutation.Mutation) error {
	// A range tombstone is cut to fit among those already stored, so it is not blind.
	alone := slices.ContainsFunc(mutations, func(m *mutation.Mutation) bool { return len(m.Ranges) > 0 })
	return s.commit(mutations, alone, nil)
}

// Update is Publish for mutations that depend on stored data. It locks their
// partitions against all other writes and calls fill, which reads them and
// completes the mutations, or leaves them empty. What fill read may not be on disk either.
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
	return s.commit(mutations, true, fill)
}

// commit is the one way in for every mutation.
func (s *Store) commit(mutations []*mutation.Mutation, alone bool, fill func(*Derived) error) error {
	if err := s.CheckRoom(); err != nil && len(mutations) > 0 {
		return err
	}
	w, watch := s.newWriter(), s.timeWrite(mutations)
	defer w.release()
	err := s.locks.hold(mutations, alone, func() error {
		if fill != nil {
			if err := fill(&w.derived); err != nil {
				return err
			}
		}
		if len(w.derived.Mutations) == 0 {
			return w.publish(mutations)
		}
		s.rewriting.RLock()
		defer s.rewriting.RUnlock()
		return w.publish(append(w.derived.Mutations, mutations...))
	})
	s.observeWrite(mutations, w.derived.Mutations, watch)
	return err
}

// rewrite lets change store a partition in a form that reads the same. Losing that in a crash is harmless, so nothing syncs for it.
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
