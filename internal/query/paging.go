package query

import (
	"encoding/binary"
	"math"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/plan"
)

// pagingState is all that the next page needs, so it is good on any node and after a restart.
//
//	| format: 1 | returned | in partition | partition key | rest start | rest end |
//
// Numbers are varints, and bytes follow their length.
type pagingState struct {
	mutation.Position
	returned, inPartition int
}

const pagingFormat = 1

var errPagingState = cql.Errorf(cql.ProtocolError, "Invalid value for the paging state")

func (s *pagingState) append(data []byte) []byte {
	data = binary.AppendUvarint(binary.AppendUvarint(append(data, pagingFormat), uint64(s.returned)), uint64(s.inPartition))
	for _, part := range [][]byte{s.Key.Bytes, s.Rest.Start, s.Rest.End} {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	return data
}

// decodePagingState reads bytes that a client sent, and so may have made up.
func decodePagingState(data []byte) (*pagingState, error) {
	valid := len(data) > 0 && data[0] == pagingFormat
	if !valid {
		return nil, errPagingState
	}
	data = data[1:]
	number := func(limit int) int {
		n, size := binary.Uvarint(data)
		if valid = valid && size > 0 && n <= uint64(limit); !valid {
			return 0
		}
		data = data[size:]
		return int(n)
	}
	s := &pagingState{returned: number(math.MaxInt / 2), inPartition: number(math.MaxInt / 2)}
	for _, part := range []*[]byte{&s.Key.Bytes, &s.Rest.Start, &s.Rest.End} {
		size := number(math.MaxInt)
		if size > len(data) {
			return nil, errPagingState
		}
		*part, data = data[:size:size], data[size:]
	}
	if !valid || len(data) > 0 || len(s.Key.Bytes) > plan.MaxKeyBytes {
		return nil, errPagingState
	}
	s.Key.Token = cql.Token(s.Key.Bytes)
	return s, nil
}
