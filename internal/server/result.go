package server

import (
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/sibyldb/sibyl/internal/cql"
)

const (
	// smallReplySize is what a worker may hold for a result without asking. A larger one counts against the budget for results.
	smallReplySize = 16 << 10
	// tinyReplySize is the first size of a worker's buffer.
	tinyReplySize = 1 << 10
	// maxForecast is the most that is set aside before a statement runs. It is the size of a replica's page.
	maxForecast = 1 << 20
)

// errNoRoom stops a SELECT, which is run again once there is memory for its result. To wait instead
// would hold a worker and half a result, so that reads could fill the budget and wait for each other.
var errNoRoom = cql.Errorf(cql.Overloaded, "There is no memory for the result")

// resultRoom is the memory of one call's result. It is a query.Room.
type resultRoom struct {
	server *Server
	// reserved is what the result has been charged. hasWaited is set if its request has waited for that.
	reserved  int
	hasWaited bool
	// wanted is set after errNoRoom, to what should be reserved for the next try.
	wanted int
	large  *[]byte
}

// Grow implements query.Room.
func (r *resultRoom) Grow(data []byte, size int) ([]byte, error) {
	most := r.server.limits.result
	switch {
	case size <= tinyReplySize:
		return append(make([]byte, 0, tinyReplySize), data...), nil
	case size <= smallReplySize:
		return append(make([]byte, 0, smallReplySize), data...), nil
	case size > most:
		return nil, cql.Invalidf("The result is larger than %s; turn paging on, select less, or give the node more --memory", humanize.IBytes(uint64(most)))
	}
	size = min(max(size, 2*cap(data), r.reserved), most)
	if !r.reserve(size) {
		r.wanted = min(4*size, most)
		return nil, errNoRoom
	}
	grown := takeBuffer(size)
	*grown = append(*grown, data...)
	releaseBuffer(r.large)
	r.large = grown
	return *grown, nil
}

// forecast is about the memory that a statement last needed, for its result or for the pages that replicas sent. It is zero if that was little.
type forecast struct {
	size atomic.Int32
	// isGuess lets one run go ahead without that memory, to learn what the statement really needs.
	isGuess atomic.Bool
}

func (f *forecast) note(size int) {
	if size <= smallReplySize {
		size = 0
	}
	if f.isGuess.Load() {
		f.isGuess.Store(false)
	}
	// Most results are small, and then nothing is written that all workers share.
	if next := int32(min(size, maxForecast)); f.size.Load() != next {
		f.size.Store(next)
	}
}

// expect reserves memory before a statement runs. That spares work which would be thrown away,
// and is all that bounds the replicas' pages, which arrive before there is any result.
func (r *resultRoom) expect(f *forecast) error {
	if size := int(f.size.Load()); !r.reserve(size) && !f.isGuess.Swap(false) {
		r.wanted = size
		return errNoRoom
	}
	return nil
}

// reserve raises the charge to size, unless other results have spent the budget. So one result can
// always be finished. A request that has waited may go further, or those admitted after it would stop it again.
func (r *resultRoom) reserve(size int) bool {
	if size <= r.reserved {
		return true
	}
	results, before := &r.server.results, r.reserved
	limit := results.limit
	if r.hasWaited {
		limit += limit / 2
	}
	if others := r.charge(size) - int64(size); others >= limit {
		r.charge(before)
		return false
	}
	return true
}

// charge sets the result's charge, and returns that of all.
func (r *resultRoom) charge(size int) int64 {
	change := size - r.reserved
	r.reserved = size
	return r.server.results.held.Add(int64(change))
}

// join makes one buffer of a large reply, where the rows lie if it can. The caller takes over the charge, which is its capacity.
func (r *resultRoom) join(head, rows []byte) *[]byte {
	size, reply := len(head)+len(rows), r.large
	if reply != nil && cap(*reply) >= size {
		r.large = nil
	} else {
		reply = takeBuffer(size)
	}
	*reply = (*reply)[:size]
	copy((*reply)[len(head):], rows)
	copy(*reply, head)
	r.charge(cap(*reply))
	r.reserved = 0
	return reply
}

func (r *resultRoom) release() {
	if r.reserved > 0 {
		r.charge(0)
	}
	releaseBuffer(r.large)
	*r = resultRoom{}
}
