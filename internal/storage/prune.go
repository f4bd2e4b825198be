package storage

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// Prune deletes, without a trace, those of some rows whose markers are older than a time. It is for index entries, which have no tombstones.
func (s *Store) Prune(table mutation.StorageID, key mutation.Key, rows [][]byte, before mutation.Timestamp) error {
	return s.rewrite(key.Token, func(w *writer) error {
		w.prefix = appendPrefix(w.prefix[:0], table, key)
		var row mutation.Row
		for _, place := range rows {
			value, closer, err := s.db.Get(w.keyAt(rowSection, place))
			if errors.Is(err, pebble.ErrNotFound) {
				continue
			} else if err != nil {
				return err
			}
			if err := errors.Join(row.Decode(place, value), closer.Close()); err != nil {
				return err
			}
			if row.Marker.Timestamp < before {
				w.delete(rowSection, place)
			}
		}
		return nil
	})
}
