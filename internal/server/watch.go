package server

import (
	"sync"
	"sync/atomic"
	"time"
)

// watch counts ticks and calls review at each, from when it is told of pressure until that has passed.
// A review may be slow on a busy node. The ticks then go on without one.
type watch struct {
	interval time.Duration
	review   func() (isPressed bool)
	ticks    atomic.Int64
	noticed  atomic.Bool // since the last tick

	reviewing sync.Mutex

	mu    sync.Mutex
	timer *time.Timer // nil while there are no ticks
	// calm counts the ticks without pressure. They go on for long enough to end all that is timed by them.
	calm    int
	stopped bool
}

func (w *watch) now() int64 { return w.ticks.Load() }

func (w *watch) notice() {
	if w.noticed.Load() || w.noticed.Swap(true) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil && !w.stopped {
		w.timer = time.AfterFunc(w.interval, w.tick)
	}
}

func (w *watch) tick() {
	w.advance()
	if !w.reviewing.TryLock() {
		return
	}
	defer w.reviewing.Unlock()
	if w.review() {
		w.notice()
	}
}

func (w *watch) advance() {
	w.ticks.Add(1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.calm++; w.noticed.Swap(false) {
		w.calm = 0
	}
	if w.calm > sheddingTicks || w.stopped {
		w.timer = nil
	} else if w.timer != nil {
		w.timer.Reset(w.interval)
	}
}

func (w *watch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped = true; w.timer != nil {
		w.timer.Stop()
	}
}
