package server

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/sibyldb/sibyl/internal/protocol"
)

const (
	// eagerFlushSize is enough output to be worth a write of its own, so that
	// the client works on it while the rest of its burst is run.
	eagerFlushSize = 64 << 10
	// maxWriteSize is how much a client must read within each timeout.
	maxWriteSize = 256 << 10
)

// output is the part of a connection that gathers replies. The connection's lock guards it.
type output struct {
	framing protocol.Framing
	pending *[]byte // whole envelopes, or nil
	// large are replies that keep their own buffers. unsentLarge is their size, with that of those being written.
	large        []*[]byte
	unsentLarge  int64
	writing      bool // whether a worker is writing earlier ones
	stalledTicks int  // the reviews since it last made progress
	lastSize     int  // of the last pending output, as a guess at the next
	// flushTask is on the pool's queue, or on its way there, while flushQueued is set.
	flushTask   task
	flushQueued bool
}

// send queues an envelope that no worker made.
func (c *conn) send(envelope []byte) {
	var tasks queue
	c.enqueue(envelope, nil, 0, &tasks)
	c.server.pool.submit(&tasks)
}

// enqueue adds an envelope, given in two parts, to the output, in exchange for
// the cost of its request. It reports whether the output is worth flushing at
// once. The caller must submit what it adds to followUps.
func (c *conn) enqueue(head, tail []byte, cost int64, followUps *queue) bool {
	size := int64(len(head) + len(tail))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		c.pending = takeBuffer(max(int(size), min(c.lastSize, int(c.server.share()))))
	} else if full := c.pending; len(*full)+int(size) > cap(*full) {
		c.pending = takeBuffer(max(len(*full)+int(size), 2*cap(*full)))
		*c.pending = append(*c.pending, *full...)
		releaseBuffer(full)
	}
	*c.pending = append(append(*c.pending, head...), tail...)
	c.unsent.Add(size)
	c.charge(size - cost) // The reader is signalled when the reply has been written.
	c.queueFlush(followUps)
	return len(*c.pending) >= eagerFlushSize && !c.writing
}

// enqueueLarge is enqueue for a reply whose buffer is charged to the budget for results.
func (c *conn) enqueueLarge(reply *[]byte, cost int64, followUps *queue) bool {
	size := int64(cap(*reply))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.large = append(c.large, reply)
	c.countLarge(size)
	c.charge(-cost)
	c.queueFlush(followUps)
	return !c.writing
}

func (c *conn) countLarge(size int64) {
	c.unsentLarge += size
	c.unsent.Add(size)
	c.held.Add(size)
}

func (c *conn) hasOutput() bool { return c.pending != nil || c.large != nil }

// queueFlush makes sure that pending output will be written. The caller holds c.mu.
func (c *conn) queueFlush(followUps *queue) {
	if c.hasOutput() && !c.flushQueued && !c.writing {
		c.flushQueued = true
		followUps.push(&c.flushTask)
	}
}

// runFlushTask flushes, but first lets other workers add their replies: a group
// commit wakes many at once, and the first would else pay for a write alone.
// Yielding takes no time when there are none.
func (c *conn) runFlushTask(followUps *queue) {
	if hasRequestsInFlight := c.held.Load() > c.unsent.Load(); hasRequestsInFlight {
		runtime.Gosched()
	}
	c.mu.Lock()
	c.flushQueued = false
	c.mu.Unlock()
	c.flush(followUps)
}

// flushNow has the reader itself flush.
func (c *conn) flushNow() {
	c.submitBurst()
	var followUps queue
	c.flush(&followUps)
	p := &c.server.pool
	p.mu.Lock()
	p.queue.take(&followUps)
	p.admit(c)
	p.unlockAndSummon()
}

// flush writes the pending output, unless another worker is writing and so will see to it.
func (c *conn) flush(followUps *queue) {
	c.mu.Lock()
	if !c.hasOutput() || c.writing {
		c.mu.Unlock()
		return
	}
	small, large, framing := c.pending, c.large, c.framing
	c.pending, c.large, c.writing, c.stalledTicks = nil, nil, true, 0
	c.mu.Unlock()

	var size int
	var largeSize int64
	if small != nil {
		size = len(*small)
		c.check(c.writeSmall(framing, small))
	}
	for _, reply := range large {
		largeSize += int64(cap(*reply))
		c.check(c.writeLarge(framing, reply))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.writing, c.lastSize = false, min(size, eagerFlushSize)
	if large != nil {
		c.countLarge(-largeSize)
		c.server.results.held.Add(-largeSize)
	}
	c.unsent.Add(int64(-size))
	c.charge(int64(-size))
	c.released.Signal()
	c.queueFlush(followUps)
}

// check closes the connection if a write has failed.
func (c *conn) check(err error) {
	if err == nil {
		return
	}
	if errors.Is(err, os.ErrDeadlineExceeded) && c.ctx.Err() == nil && !c.server.isStopping() {
		c.server.stalledConns.Add(1)
		c.server.watch.notice()
	}
	c.close()
}

func (c *conn) writeSmall(framing protocol.Framing, buffer *[]byte) error {
	if !framing.IsBare() {
		framed := takeBuffer(protocol.FramedSize(len(*buffer)))
		*framed = framing.Append(*framed, *buffer)
		releaseBuffer(buffer)
		buffer = framed
	}
	defer releaseBuffer(buffer)
	return c.write(*buffer)
}

func (c *conn) writeLarge(framing protocol.Framing, reply *[]byte) error {
	defer releaseBuffer(reply)
	if framing.IsBare() {
		return c.write(*reply)
	}
	scratch := takeBuffer(framing.ScratchSize(len(*reply)))
	defer releaseBuffer(scratch)
	return framing.Send(*scratch, *reply, c.write)
}

func (c *conn) write(data []byte) error {
	for part := range slices.Chunk(data, maxWriteSize) {
		if err := c.renewWriteDeadline(); err != nil {
			return err
		}
		if _, err := c.socket.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) renewWriteDeadline() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stalledTicks = 0
	timeout := stallTimeout
	if c.closing {
		timeout = closeTimeout
	}
	return c.socket.SetWriteDeadline(time.Now().Add(timeout))
}
