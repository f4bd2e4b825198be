package storage

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sibyldb/sibyl/internal/mutation"
)

const (
	// hotOperands is how many unmerged writes make a row worth rewriting as one, so that reading it stays cheap.
	hotOperands = 32
	// maxPooledBytes keeps the buffers of an unusually large row out of the pools.
	maxPooledBytes = 1 << 20
)

// rowMerger is Pebble's merge operator. It collects the writes to a row, in any order, and merges them once.
type rowMerger struct {
	store    *Store
	key      []byte
	operands []byte
	ends     []int
	versions [][]byte

	row, operand mutation.Row
	merged       []byte
}

var rowMergers = sync.Pool{New: func() any { return new(rowMerger) }}

func (s *Store) newRowMerger(key []byte) *rowMerger {
	m := rowMergers.Get().(*rowMerger)
	m.store, m.key, m.operands, m.ends = s, append(m.key[:0], key...), m.operands[:0], m.ends[:0]
	return m
}

func (s *Store) newMerger(key, value []byte) (pebble.ValueMerger, error) {
	m := s.newRowMerger(key)
	return m, m.MergeOlder(value)
}

func (m *rowMerger) MergeNewer(value []byte) error { return m.MergeOlder(value) }

func (m *rowMerger) MergeOlder(value []byte) error {
	m.operands = append(m.operands, value...)
	m.ends = append(m.ends, len(m.operands))
	return nil
}

func (m *rowMerger) Finish(bool) ([]byte, io.Closer, error) {
	if len(m.ends) == 1 {
		return m.operands, m, nil
	}
	if len(m.ends) >= hotOperands {
		select {
		case m.store.hotRows <- bytes.Clone(m.key):
		default:
		}
	}
	m.versions = m.versions[:0]
	start := 0
	for _, end := range m.ends {
		m.versions, start = append(m.versions, m.operands[start:end]), end
	}
	merged, err := m.merge(m.versions...)
	return merged, m, err
}

// merge returns bytes that last until Close.
func (m *rowMerger) merge(versions ...[]byte) ([]byte, error) {
	m.row = mutation.Row{Cells: m.row.Cells[:0]}
	for _, version := range versions {
		if err := m.operand.Decode(nil, version); err != nil {
			return nil, err
		}
		m.row.AbsorbInPlace(&m.operand)
	}
	m.row.Normalize()
	m.merged = m.row.Append(m.merged[:0])
	return m.merged, nil
}

// Close is called when Pebble no longer needs the merged value.
func (m *rowMerger) Close() error {
	if m.store = nil; cap(m.operands) <= maxPooledBytes {
		rowMergers.Put(m)
	}
	return nil
}

// collapseHotRows rewrites the rows that took many merges to read, until the store closes.
func (s *Store) collapseHotRows() {
	for {
		select {
		case <-s.closing:
			return
		case key := <-s.hotRows:
			if err := s.collapse(key); err != nil {
				s.log.Error("cannot rewrite a frequently written row", "error", err)
			}
		}
	}
}

func (s *Store) collapse(key []byte) error {
	return s.rewrite(tokenOf(key), func(w *writer) error {
		value, closer, err := s.db.Get(key)
		if errors.Is(err, pebble.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		return errors.Join(w.batch.Set(key, value, nil), closer.Close())
	})
}
