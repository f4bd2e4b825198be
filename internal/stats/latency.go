package stats

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/sibyldb/sibyl/internal/pace"
)

// To read the clock costs more than all the rest of recording. So after the first timedInFull
// requests of a kind to a table in a tick, which is 1,000 a second, only one in timedOneIn is timed.
const (
	timedInFull = 10_000
	timedOneIn  = 16
)

// latency is a histogram of nanoseconds. A request that is not timed counts as taking as long as the last that was.
type latency struct {
	histogram
	// timed counts the requests of this tick, up to timedInFull.
	timed, last atomic.Int64
}

func (l *latency) start() pace.Stopwatch {
	if l.timed.Load() < timedInFull {
		l.timed.Add(1)
	} else if rand.Uint32()%timedOneIn != 0 {
		return 0
	}
	return pace.Start()
}

func (l *latency) elapsed(watch pace.Stopwatch) int64 {
	if watch == 0 {
		return l.last.Load()
	}
	took := int64(watch.Elapsed())
	l.last.Store(took)
	return took
}
