package server

import (
	"math"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
)

// Waiting is timed in ticks, which pass only while something waits. So a request costs no look at the clock.
const (
	tickInterval = 100 * time.Millisecond
	// maxWaitTicks is how long a request may wait to run, which is the default timeout of a read.
	maxWaitTicks = 50
	// graceTicks is how long a connection may keep finding no room, without a pause of lullTicks, before it is shed.
	graceTicks, lullTicks = 20, 3
	// For sheddingTicks after it lost a request, a connection is taken to ask for more than it can have.
	// Its requests then wait for shortWaitTicks at most, so that those which are served are still wanted.
	sheddingTicks, shortWaitTicks = 10, 5
	// deafTicks is how long a client may read nothing while others need the memory of its replies.
	deafTicks, shortDeafTicks = 10, 2
	// reportTicks is the least time between two lines in the log.
	reportTicks = 100
)

var errOverloaded = cql.Errorf(cql.Overloaded, "This node has too many requests waiting; this one was not run")

// Load is the state of a Server's clients, and what it has turned away since it started.
type Load struct {
	Connections, Running, Waiting int64
	Shed
}

// Shed counts requests that were answered with Overloaded and not run, connections beyond the limit,
// and connections that were closed because they had stopped reading or sending.
type Shed struct{ Requests, Refused, Stalled int64 }

// Load returns the present figures.
func (s *Server) Load() Load {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return Load{
		Connections: s.connCount.Load(), Running: int64(s.pool.running), Waiting: int64(s.pool.waiting),
		Shed: Shed{Requests: s.shedRequests.Load(), Refused: s.refusedConns.Load(), Stalled: s.stalledConns.Load()},
	}
}

// review sheds the requests that have waited too long, and cuts off clients that keep memory from others.
func (s *Server) review() (isPressed bool) {
	var conns []*conn
	s.eachConn(func(c *conn) { conns = append(conns, c) })
	overdue, lacksResultRoom := s.pool.withdrawOverdue(conns)
	var flushes queue
	for t := overdue.pop(); t != nil; t = overdue.pop() {
		if c := t.conn; c.ctx.Err() != nil {
			c.abandon(t)
		} else {
			c.shed(t, &flushes)
		}
	}
	s.pool.submit(&flushes)
	for _, c := range conns {
		if age := c.ageSegment(); (age > 0 || c.held.Load() > 0) && c.review(lacksResultRoom, age) {
			s.stalledConns.Add(1)
			c.close()
		}
	}
	load := s.Load()
	isReported := s.report(load)
	return load.Waiting > 0 || s.requests.isSpent() || s.segments.areGone() || !isReported
}

// report logs what was shed since it last did, unless that was too lately.
func (s *Server) report(load Load) (isUpToDate bool) {
	last, now := s.reported, s.watch.now()
	if load.Shed != last && now >= s.nextReport && !s.isStopping() {
		s.logger.Warn("overloaded", "requests_shed", load.Requests-last.Requests, "connections_refused", load.Refused-last.Refused,
			"stalled_connections_closed", load.Stalled-last.Stalled, "requests_waiting", load.Waiting, "connections", load.Connections)
		s.reported, s.nextReport = load.Shed, now+reportTicks
	}
	return load.Shed == s.reported && now >= s.nextReport
}

// review tells the reader of the tick, and reports whether the client has stalled with memory that others need.
func (c *conn) review(lacksResultRoom bool, segmentAge int32) (isInTheWay bool) {
	s, patience := c.server, deafTicks
	lacksSegments := segmentAge > 0 && s.segments.areGone()
	if (s.requests.isExhausted() || lacksSegments) && c.unsent.Load() >= minUnsentBytes {
		patience = shortDeafTicks
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released.Signal(); c.writing {
		c.stalledTicks++
	}
	switch {
	case c.ctx.Err() != nil:
		return false
	case !c.writing || c.stalledTicks <= patience:
		// No wait of ours takes this long, so the client has stopped sending.
		return lacksSegments && segmentAge > maxWaitTicks+deafTicks
	}
	return lacksSegments || lacksResultRoom && c.unsentLarge > 0 || s.requests.isTight() && c.held.Load() >= s.share()
}

// overdueSince returns the last tick at which a request that is to wait no longer may have begun to.
func (c *conn) overdueSince() int64 {
	switch now := c.server.watch.now(); {
	case c.ctx.Err() != nil:
		return math.MaxInt64
	case c.isShedding():
		return now - shortWaitTicks
	default:
		return now - maxWaitTicks
	}
}

func (c *conn) isShedding() bool { return c.server.watch.now() < c.shedsUntil.Load() }

// shed answers a request that will not be run. The caller must submit what it adds to flushes.
func (c *conn) shed(t *task, flushes *queue) {
	var room [128]byte
	reply := t.envelope.Reply().AppendError(room[:0], c.noteShed())
	c.enqueue(reply, nil, t.recycle(), flushes)
}

// noteShed counts a request as shed, and returns the error to answer it with.
func (c *conn) noteShed() error {
	s := c.server
	s.shedRequests.Add(1)
	c.shedsUntil.Store(s.watch.now() + sheddingTicks)
	s.watch.notice()
	return errOverloaded
}
