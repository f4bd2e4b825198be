package transport

import (
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

const (
	// smoothing is about how many round trips the average remembers.
	smoothing = 16
	// failurePenalty is the least that a failed call counts for.
	failurePenalty = time.Second
	// latencyHalfLife is how fast an average fades while unused, so that a node that was slow is tried again.
	latencyHalfLife = 2 * time.Second
)

// latency is a moving average, written under its peer's mutex and read without.
type latency struct{ average, updated atomic.Int64 }

// Latency returns a moving average of a node's Read and Write round trips, or 0 if there is none.
// Failures weigh heavily in it, and it fades while the node is not called.
func (t *Transport) Latency(id uuid.UUID) time.Duration {
	if p := (*t.peers.Load())[id]; p != nil {
		return p.latency.at(t.now())
	}
	return 0
}

func (l *latency) at(now time.Duration) time.Duration {
	unused := max(0, now-time.Duration(l.updated.Load()))
	return time.Duration(l.average.Load()) >> (unused / latencyHalfLife)
}

// measure counts a call that has just ended. The caller holds mu.
func (p *peer) measure(c call, failed bool) {
	if c.verb != Read && c.verb != Write {
		return
	}
	now := p.t.now()
	sample := now - c.start
	if failed {
		sample = max(sample, failurePenalty)
	}
	if average := p.latency.at(now); average != 0 {
		sample = average + (sample-average)/smoothing
	}
	p.latency.average.Store(int64(sample))
	p.latency.updated.Store(int64(now))
}
