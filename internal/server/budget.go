package server

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/protocol"
)

const (
	// requestOverhead is what a request is charged beside its body, for its task.
	requestOverhead = 128
	// largeBodyCopies is how many times a large body is charged, since a write is copied on its way to the disk.
	largeBodyCopies = 2
	// maxUnsentBytes is how far a client may fall behind in reading before its requests are put off.
	maxUnsentBytes = 4 << 20
	// minUnsentBytes is how far it may fall behind and still be read, however short memory is.
	minUnsentBytes = 2 << 10
	// A larger body is dropped after use. One above smallBodySize is dropped too if memory is short.
	maxKeptBodySize, smallBodySize = 64 << 10, 1 << 10
)

// budget counts bytes that all connections hold together.
type budget struct {
	limit int64
	held  atomic.Int64
}

func (b *budget) isSpent() bool     { return b.held.Load() >= b.limit }
func (b *budget) isTight() bool     { return b.held.Load() >= b.limit+b.limit/2 }
func (b *budget) isExhausted() bool { return b.held.Load() >= 2*b.limit }

// share is what a connection may hold even when others have spent the budget. All shares together make it tight.
func (s *Server) share() int64 { return max(s.requests.limit/2/max(s.connCount.Load(), 1), 1) }

// charge adds to the bytes that c holds. To lessen them, hold c.mu and signal c.released.
func (c *conn) charge(size int64) {
	c.held.Add(size)
	c.server.requests.held.Add(size)
}

// isBehind reports whether the client must read its replies before more are made.
// A small request can have a large reply, so it is not enough to stop reading requests.
func (c *conn) isBehind() bool {
	unsent, s := c.unsent.Load(), c.server
	return unsent >= maxUnsentBytes || unsent > 0 && (s.requests.isSpent() || s.results.isSpent()) && unsent >= s.share()
}

// awaitClient stops reading from a client that is behind, since even a refusal is a reply.
func (c *conn) awaitClient() {
	mustWait := func() bool { return c.unsent.Load() >= minUnsentBytes && c.isBehind() }
	if mustWait() {
		c.server.watch.notice()
		// In a flood the workers are far behind, and the reader has nothing else to do.
		c.flushNow()
		c.waitWhile(mustWait)
	}
}

// awaitRoom reports whether the request just read may be kept. Where there is no room, the reader
// first waits, which slows a burst without failing it. It gives up once that has gone on for graceTicks.
func (c *conn) awaitRoom(cost int64) bool {
	s := c.server
	isFull := func() bool {
		if !s.requests.isSpent() {
			return false
		}
		held, share := c.held.Load(), s.share()
		return held >= share || held+cost > share && s.requests.isExhausted()
	}
	if !isFull() {
		return true
	}
	s.watch.notice()
	if !c.mayWait() {
		return false
	}
	if now := s.watch.now(); now >= c.fullUntil {
		c.fullSince = now
	}
	var stillFull bool
	c.waitWhile(func() bool {
		stillFull = isFull()
		return stillFull && c.held.Load() > 0 && !c.closing && !s.segments.areGone() && s.watch.now()-c.fullSince < graceTicks
	})
	c.fullUntil = s.watch.now() + lullTicks
	return !stillFull
}

// mayWait reports whether the reader should wait for memory, rather than shed a request.
func (c *conn) mayWait() bool {
	return !c.isShedding() && !c.server.requests.isTight() && !c.server.segments.areGone()
}

// waitWhile waits for c to release bytes, or for a tick, until busy is false. Only c's reader may call it.
func (c *conn) waitWhile(busy func() bool) {
	c.submitBurst()
	c.mu.Lock()
	defer c.mu.Unlock()
	for busy() {
		c.released.Wait()
	}
}

// reserve charges the request being read for more of a large body.
func (c *conn) reserve(size int) error {
	if c.user.Load() == nil && c.server.roles() != nil {
		// A stranger must not take memory that others wait for.
		return &protocol.FatalError{Err: cql.Errorf(cql.ProtocolError, "A request before login may have at most %d bytes", protocol.SmallBodySize)}
	}
	t, cost := c.reading, largeBodyCopies*int64(size)
	if t.isLarge = true; !t.overdrawn && !c.chargeIfRoom(t, cost) {
		if err := c.overdraw(t, cost); err != nil {
			return err
		}
	}
	// Others may now be waiting for this memory, so the client must keep sending.
	c.setReadDeadline(time.Now().Add(stallTimeout))
	return nil
}

func (c *conn) chargeIfRoom(t *task, cost int64) bool {
	if requests := &c.server.requests; requests.held.Load()+cost > requests.limit {
		return false
	}
	t.cost += cost
	c.charge(cost)
	return true
}

// overdraw waits for t's turn to be read outside the budget, or for room within it.
func (c *conn) overdraw(t *task, cost int64) error {
	if t.overdrawn = c.server.overdraft.Take(); t.overdrawn {
		return nil
	}
	if !c.mayWait() {
		return c.noteShed()
	}
	c.submitBurst()
	// The start of the body is held meanwhile, and counting it bounds the number that wait.
	c.server.requests.held.Add(protocol.SmallBodySize)
	defer c.server.requests.held.Add(-protocol.SmallBodySize)
	for range maxWaitTicks {
		select {
		case c.server.overdraft <- struct{}{}:
			t.overdrawn = true
			return nil
		case <-time.After(c.server.watch.interval):
			if c.chargeIfRoom(t, cost) {
				return nil
			}
		case <-c.ctx.Done():
			return net.ErrClosed
		case <-c.server.stopping:
			return errStopping
		}
	}
	return c.noteShed()
}

// recycle gives up t's buffer and overdraft, and returns the cost that is yet to be released.
func (t *task) recycle() (cost int64) {
	s := t.conn.server
	if t.overdrawn {
		s.overdraft.Return()
	}
	cost, body := t.cost, t.envelope.Body
	*t = task{heldReply: heldReply{sendHeld: t.sendHeld}}
	if cap(body) <= smallBodySize || cap(body) <= maxKeptBodySize && (cap(body) <= 2*len(body) || s.requests.held.Load() < s.requests.limit/4) {
		t.envelope.Body = body
	}
	freeTasks.Put(t)
	return cost
}
