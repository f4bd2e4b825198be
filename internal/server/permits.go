package server

// permits has a place for each large buffer of one kind that readers may hold. It is a protocol.Permits that never waits.
type permits chan struct{}

func (p permits) Take() bool {
	select {
	case p <- struct{}{}:
		return true
	default:
		return false
	}
}

func (p permits) Return() { <-p }

func (p permits) areGone() bool { return len(p) == cap(p) }

// segmentPermits waits for a permit, since a segment must be read whole before any of it is trusted.
// Meanwhile the client's bytes stay in the socket.
type segmentPermits struct{ *conn }

func (p segmentPermits) Take() bool {
	if s := p.server; !s.segments.Take() {
		s.watch.notice()
		p.submitBurst()
		select {
		case s.segments <- struct{}{}:
		case <-p.ctx.Done():
			return false
		case <-s.stopping:
			return false
		}
	}
	p.segmentAge.Store(1)
	return true
}

func (p segmentPermits) Return() {
	p.segmentAge.Store(0)
	p.server.segments.Return()
}

// ageSegment counts a review against the large segment that c holds, and returns how many it has seen. That is zero if there is none.
func (c *conn) ageSegment() int32 {
	age := c.segmentAge.Load()
	if age > 0 && c.segmentAge.CompareAndSwap(age, age+1) {
		return age
	}
	return 0
}
