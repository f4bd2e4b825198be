package bulk

import "sync"

// budget makes one taker wait until others have given back enough. It may be overdrawn once, so no amount waits for ever.
type budget struct {
	mu      sync.Mutex
	changed sync.Cond
	left    int
}

func newBudget(amount int) *budget {
	b := &budget{left: amount}
	b.changed.L = &b.mu
	return b
}

func (b *budget) take(amount int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.left <= 0 {
		b.changed.Wait()
	}
	b.left -= amount
}

func (b *budget) give(amount int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.left += amount
	b.changed.Signal()
}
