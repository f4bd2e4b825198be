package storage

import (
	"sync/atomic"
	"time"
)

// Once lullBytes have been written, the memtable is flushed in the first lullTime that brings fewer than trickleBytes.
// Seeking in a large one misses the processor's cache at each step, and is most of the cost of a read. It also slows a restart.
const (
	lullBytes    = 4 << 20
	lullTime     = 500 * time.Millisecond
	trickleBytes = 64 << 10
)

// lullWatch counts the bytes written since the last such flush.
type lullWatch struct {
	bytes atomic.Int64
	due   chan struct{}
}

func (w *lullWatch) note(size int) {
	if total := w.bytes.Add(int64(size)); total >= lullBytes && total-int64(size) < lullBytes {
		select {
		case w.due <- struct{}{}:
		default:
		}
	}
}

// flushInLulls works until the store closes.
func (s *Store) flushInLulls() {
	for {
		select {
		case <-s.closing:
			return
		case <-s.lull.due:
		}
		for last := int64(0); s.lull.bytes.Load()-last >= trickleBytes; {
			last = s.lull.bytes.Load()
			select {
			case <-s.closing:
				return
			case <-time.After(lullTime):
			}
		}
		s.lull.bytes.Store(0)
		// Nothing waits for it, so that a full disk cannot hold up Close. Writes report whatever is wrong.
		if s.commits.failed() == nil {
			_, _ = s.db.AsyncFlush()
		}
	}
}
