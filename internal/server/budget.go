package server

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/protocol"
)

const (
	// requestOverhead is what a request is charged beside its bytes, for the stack of its worker.
	requestOverhead = 8 << 10
	// maxConnRequests bounds one connection's requests in flight; maxConnBytes is what enforces it.
	maxConnRequests = 1024
	maxConnBytes    = maxConnRequests * requestOverhead
	// maxUnsentBytes is how far a client may fall behind in reading before its requests are put off.
	maxUnsentBytes = maxConnBytes / 2
	// connAllowance is what a connection may hold even when others have spent the server's budget.
	connAllowance = 16 * requestOverhead
)

// budget counts the bytes that all connections hold.
type budget struct {
	limit int64
	held  atomic.Int64
	// overdraft lets one large request at a time be read beyond the limit.
	// Without it, half-read requests could spend the budget and wait for each other.
	overdraft chan struct{}
}

func newBudget(limit int64) *budget { return &budget{limit: limit, overdraft: make(chan struct{}, 1)} }

func (b *budget) isSpent() bool { return b.held.Load() > b.limit }

// exceeds reports whether held bytes are too many for one connection that is allowed limit at best.
func (b *budget) exceeds(held, limit int64) bool {
	return held >= limit || held >= connAllowance && b.isSpent()
}

// charge adds to the bytes that c holds. To lessen them, hold c.mu and signal c.released.
func (c *conn) charge(size int64) {
	c.held.Add(size)
	c.server.budget.held.Add(size)
}

// awaitRoom waits until c may read another request. It only ever waits for c's
// own requests and replies, so one client cannot bring another to a halt.
func (c *conn) awaitRoom() {
	isFull := func() bool { return c.server.budget.exceeds(c.held.Load(), maxConnBytes) }
	if isFull() {
		c.waitWhile(isFull)
	}
}

// waitWhile waits for c to release bytes until busy is false. Only c's reader may call it.
func (c *conn) waitWhile(busy func() bool) {
	c.server.pool.submit(&c.burst)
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
	t, budget := c.reading, c.server.budget
	t.cost += int64(size)
	c.charge(int64(size))
	if !t.overdrawn && budget.isSpent() {
		c.server.pool.submit(&c.burst)
		select {
		case budget.overdraft <- struct{}{}:
			t.overdrawn = true
		case <-c.ctx.Done():
			return net.ErrClosed
		case <-c.server.stopping:
			return errStopping
		}
	}
	// Others may now be waiting for this memory, so the client must keep sending.
	c.setReadDeadline(time.Now().Add(stallTimeout))
	return nil
}

// recycle gives up t's buffer and overdraft, and returns the cost that is yet to be released.
func (t *task) recycle() (cost int64) {
	if t.overdrawn {
		<-t.conn.server.budget.overdraft
	}
	cost, body := t.cost, t.envelope.Body
	*t = task{heldReply: heldReply{sendHeld: t.sendHeld}}
	if cap(body) <= maxKeptBodySize {
		t.envelope.Body = body
	}
	freeTasks.Put(t)
	return cost
}
