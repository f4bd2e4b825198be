package coordinator

import (
	"context"
	"sync"
	"time"
)

// turns lets one caller at a time have each token, in the order of asking.
type turns struct {
	mu     sync.Mutex
	queues map[int64]*turnQueue
}

type turnQueue struct {
	held    chan struct{}
	callers int
}

// take waits for a token's turn, and fails at the deadline or when ctx ends.
func (t *turns) take(ctx context.Context, token int64, deadline time.Time) (release func(), ok bool) {
	queue := t.count(token, 1)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	select {
	case queue.held <- struct{}{}:
		return func() {
			<-queue.held
			t.count(token, -1)
		}, true
	case <-ctx.Done():
		t.count(token, -1)
		return nil, false
	}
}

func (t *turns) count(token int64, change int) *turnQueue {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.queues[token]
	if queue == nil {
		if queue = (&turnQueue{held: make(chan struct{}, 1)}); t.queues == nil {
			t.queues = map[int64]*turnQueue{}
		}
		t.queues[token] = queue
	}
	if queue.callers += change; queue.callers == 0 {
		delete(t.queues, token)
	}
	return queue
}
