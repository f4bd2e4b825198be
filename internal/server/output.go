package server

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sibyldb/sibyl/internal/protocol"
)

const (
	// eagerFlushSize is enough output to be worth a write of its own, so that
	// the client works on it while the rest of its burst is run.
	eagerFlushSize = 64 << 10
	// maxWriteSize is how much a client must read within each timeout.
	maxWriteSize = 1 << 20
)

// buffers holds output buffers, so that an idle connection has none.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func releaseBuffer(buffer *[]byte) {
	// A burst of large replies fills one well past the size of any of them.
	if cap(*buffer) <= maxUnsentBytes {
		*buffer = (*buffer)[:0]
		buffers.Put(buffer)
	}
}

// output is the part of a connection that gathers replies. The connection's lock guards it.
type output struct {
	framing protocol.Framing
	pending *[]byte // whole envelopes, or nil
	writing bool    // whether a worker is writing earlier ones
	// flushTask is on the pool's queue, or on its way there, while flushQueued is set.
	flushTask   task
	flushQueued bool
	// putOff are requests that wait for the client to read its replies.
	putOff queue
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
		c.pending = buffers.Get().(*[]byte)
	}
	*c.pending = append(append(*c.pending, head...), tail...)
	c.unsent.Add(size)
	c.charge(size - cost) // The reader is signalled when the reply has been written.
	c.queueFlush(followUps)
	return len(*c.pending) >= eagerFlushSize && !c.writing
}

// queueFlush makes sure that pending output will be written. The caller holds c.mu.
func (c *conn) queueFlush(followUps *queue) {
	if c.pending != nil && !c.flushQueued && !c.writing {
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

// flush writes the pending output, unless another worker is writing and so will see to it.
func (c *conn) flush(followUps *queue) {
	c.mu.Lock()
	buffer, framing := c.pending, c.framing
	if buffer == nil || c.writing {
		c.mu.Unlock()
		return
	}
	c.pending, c.writing = nil, true
	c.mu.Unlock()

	size := int64(len(*buffer))
	if !framing.IsBare() {
		framed := buffers.Get().(*[]byte)
		*framed = framing.Append(*framed, *buffer)
		releaseBuffer(buffer)
		buffer = framed
	}
	if err := c.write(*buffer); err != nil {
		c.close()
	}
	releaseBuffer(buffer)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.writing = false
	c.unsent.Add(-size)
	c.charge(-size)
	c.released.Signal()
	followUps.take(&c.putOff)
	c.queueFlush(followUps)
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
	timeout := stallTimeout
	if c.closing {
		timeout = closeTimeout
	}
	return c.socket.SetWriteDeadline(time.Now().Add(timeout))
}

// putOffIfBehind sets t aside until the next flush if the client has too much to
// read, and reports whether it did. A small request can have a very large reply,
// so it is not enough to stop reading more of them.
func (c *conn) putOffIfBehind(t *task) bool {
	isBehind := func() bool { return c.server.budget.exceeds(c.unsent.Load(), maxUnsentBytes) }
	if !isBehind() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	behind := isBehind()
	if behind {
		c.putOff.push(t)
	}
	return behind
}
