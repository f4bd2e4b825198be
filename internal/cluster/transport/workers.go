package transport

import (
	"context"
	"math"
	"sync"
)

const (
	// maxLoad bounds the weight of one verb's requests that wait or run, which allows about 8,000 small ones.
	// Each verb has its own, so that a flood of writes does not shut out Raft.
	maxLoad = 256 << 20
	// taskWeight stands for the stack of a handler that blocks.
	taskWeight = 32 << 10
	// maxIdle bounds the goroutines that are kept, with their grown stacks, for later requests.
	maxIdle = 512
	// Above keptIdle, one in retireOdds of the workers that run out of tasks ends, so that those of a burst go again without a timer.
	keptIdle   = 32
	retireOdds = 64
)

// task is a request that is to be handled.
type task struct {
	frame
	ctx  context.Context
	from *peer
}

func (t *task) load() int { return len(t.body) + taskWeight }

// workers runs tasks that may block, so that none waits for another.
//
// Only one worker is woken at a time, and it wakes the next before it begins. A batch of quick
// tasks is thus done by one or two goroutines, while blocking ones each get their own.
type workers struct {
	run        func(task)
	maxLoad    int
	goroutines sync.WaitGroup

	mu   sync.Mutex
	wake sync.Cond
	// queue[head:] waits.
	queue  []task
	head   int
	load   [math.MaxUint8 + 1]int
	idle   int
	rests  uint
	waking bool
	closed bool
}

func (w *workers) init(run func(task)) { w.run, w.wake.L = run, &w.mu }

// submit queues a task, or reports false if there is no room.
func (w *workers) submit(t task) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || w.load[t.verb] >= w.maxLoad {
		return false
	}
	w.load[t.verb] += t.load()
	w.queue = append(w.queue, t)
	w.rouse()
	return true
}

// rouse makes sure that a worker is on its way to a queue that is not empty. The caller holds mu.
func (w *workers) rouse() {
	if w.waking || len(w.queue) == 0 {
		return
	}
	w.waking = true
	if w.idle > 0 {
		w.idle--
		w.wake.Signal()
	} else {
		w.goroutines.Go(w.work)
	}
}

func (w *workers) work() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		w.waking = false
		for len(w.queue) > 0 {
			t := w.pop()
			w.rouse()
			w.mu.Unlock()
			w.run(t)
			w.mu.Lock()
			w.load[t.verb] -= t.load()
		}
		if w.rests++; w.closed || w.idle >= maxIdle || w.idle >= keptIdle && w.rests%retireOdds == 0 {
			return
		}
		w.idle++
		w.wake.Wait()
	}
}

// pop takes the oldest task. The caller holds mu.
func (w *workers) pop() task {
	t := w.queue[w.head]
	w.queue[w.head] = task{}
	if w.head++; 2*w.head >= len(w.queue) {
		left := copy(w.queue, w.queue[w.head:])
		clear(w.queue[w.head:])
		w.queue, w.head = w.queue[:left], 0
	}
	return t
}

// close drops the tasks that wait, and waits for those that run.
func (w *workers) close() {
	w.mu.Lock()
	w.closed, w.queue, w.head = true, nil, 0
	w.wake.Broadcast()
	w.mu.Unlock()
	w.goroutines.Wait()
}
