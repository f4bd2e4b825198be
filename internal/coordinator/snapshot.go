package coordinator

import "github.com/sibyldb/sibyl/internal/mutation"

// Snapshot is a Sink that keeps a copy of one partition's live rows, for a write that depends on them.
type Snapshot struct{ mutation.LiveRows }

// Begin implements Sink.
func (s *Snapshot) Begin(_ mutation.Key, static *mutation.Row) error {
	if static != nil {
		s.Static = static.Clone()
	}
	return nil
}

// Row implements Sink.
func (s *Snapshot) Row(row *mutation.Row) error {
	s.Rows = append(s.Rows, row.Clone())
	return nil
}

// End implements Sink.
func (*Snapshot) End() error { return nil }
