package query

import (
	"math"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/plan"
	"github.com/sibyldb/sibyl/internal/wire"
)

// pagingState is all that the next page needs, so it is good on any node and after a restart.
//
//	| format: 1 | returned | in partition | position |
type pagingState struct {
	mutation.Position
	returned, inPartition int
}

const pagingFormat = 1

var errPagingState = cql.Errorf(cql.ProtocolError, "Invalid value for the paging state")

func (s *pagingState) append(data []byte) []byte {
	e := wire.Encoder{Data: append(data, pagingFormat)}
	e.Uint(uint64(s.returned))
	e.Uint(uint64(s.inPartition))
	s.Encode(&e)
	return e.Data
}

// decodePagingState reads bytes that a client sent, and so may have made up.
func decodePagingState(data []byte) (*pagingState, error) {
	d := wire.Decoder{Data: data}
	format, returned, inPartition, position := d.Uint(), d.Uint(), d.Uint(), mutation.DecodePosition(&d)
	if d.Err != nil || d.More() || format != pagingFormat || max(returned, inPartition) > math.MaxInt/2 ||
		position == nil || len(position.Key.Bytes) > plan.MaxKeyBytes || position.Key.Token != cql.Token(position.Key.Bytes) {
		return nil, errPagingState
	}
	return &pagingState{Position: *position, returned: int(returned), inPartition: int(inPartition)}, nil
}
