package server

import "github.com/sibyldb/sibyl/internal/protocol"

const defaultMemory = 1 << 30

// limits are the bounds that follow from a node's memory.
type limits struct {
	// conns is the most connections. An idle one takes about a quarter of what it is allowed here.
	conns int64
	// running is the most requests that run at once, each with a worker. One connection may have half.
	running int
	// These are in bytes: for cached statements; for requests and small replies; and for large replies.
	statements, requests, results int64
	// buffers is the most that readers may borrow to read ahead, and the most for large segments.
	buffers int
	// page ends a page early, and result is the largest, paged or not.
	page, result int
}

func limitsFor(memory int64) limits {
	return limits{
		conns:      memory / (32 << 10),
		running:    int(min(max(memory/(512<<10), 256), 4096)),
		statements: memory / 16, requests: memory / 16, results: memory / 16,
		buffers: int(memory / 16 / protocol.LargeBufferSize),
		page:    int(min(memory/100, 64<<20)),
		// Whatever one request can write must be readable.
		result: int(min(max(memory/8, 2*protocol.MaxRequestSize), protocol.MaxResponseSize)),
	}
}
