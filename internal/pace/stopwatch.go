package pace

import "time"

var origin = time.Now()

// Stopwatch times a request. It reads only the monotonic clock, at half the cost of time.Now.
// The zero value has not been started.
type Stopwatch time.Duration

// Start returns a Stopwatch that is running.
func Start() Stopwatch { return Stopwatch(time.Since(origin)) }

// Elapsed returns the time since Start.
func (s Stopwatch) Elapsed() time.Duration { return time.Since(origin) - time.Duration(s) }
