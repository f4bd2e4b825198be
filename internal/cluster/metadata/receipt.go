package metadata

import (
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
)

// maxReceipts is how many of the latest proposals a State remembers.
const maxReceipts = 128

// proposal is an entry of the Raft log. The log may hold any number of copies of it.
type proposal struct {
	ID uuid.UUID `json:"id"`
	// After is an epoch by which no copy had been applied.
	After   uint64  `json:"after"`
	Command Command `json:"command"`
}

// receipt is the verdict on a proposal. Refusals have one too, or a late copy could succeed after its sender was told that it failed.
type receipt struct {
	ID     uuid.UUID     `json:"id"`
	Epoch  uint64        `json:"epoch"`
	Change schema.Change `json:"change,omitzero"`
	// A refusal is one of these.
	Invalid *cql.Error `json:"invalid,omitempty"`
	Refusal string     `json:"refusal,omitempty"`
}

func (r *receipt) outcome() outcome {
	switch {
	case r.Invalid != nil:
		return outcome{err: new(*r.Invalid)}
	case r.Refusal == ErrOvertaken.Error():
		return outcome{err: ErrOvertaken}
	case r.Refusal != "":
		return outcome{err: errors.New(r.Refusal)}
	}
	return outcome{change: r.Change}
}

func (s *State) receipt(id uuid.UUID) *receipt {
	if i := slices.IndexFunc(s.receipts, func(r *receipt) bool { return r.ID == id }); i >= 0 {
		return s.receipts[i]
	}
	return nil
}

// decide applies a proposal, and returns the state of its epoch. The receipt is nil, and the state
// unchanged, if a copy was applied before, or may have been so long ago that its receipt is gone.
func (s *State) decide(p proposal, epoch uint64) (*State, *receipt) {
	if p.After < s.Forgotten || s.receipt(p.ID) != nil {
		return s, nil
	}
	applied, change, err := s.apply(p.Command, epoch)
	r := &receipt{ID: p.ID, Epoch: epoch, Change: change}
	if err != nil && !errors.As(err, &r.Invalid) {
		r.Refusal = err.Error()
	}
	next := *applied
	next.Epoch, next.receipts = epoch, append(slices.Clip(s.receipts), r)
	if len(next.receipts) > maxReceipts {
		next.Forgotten, next.receipts = next.receipts[0].Epoch, next.receipts[1:]
	}
	return &next, r
}
