package fault

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
)

// operation is a statement, and what came of it.
type operation struct {
	text     string
	level    cql.Consistency
	pageSize int

	via *machine
	// start and end are ticks of the history's clock, so they order operations that share an instant of fake time.
	start, end         int64
	startedAt, endedAt time.Duration
	rows               []row
	err                error
}

// isRefused reports whether the client was told that nothing happened.
func (o *operation) isRefused() bool {
	refusal, ok := errors.AsType[*cql.Error](o.err)
	return ok && refusal.Code == cql.Unavailable || errors.Is(o.err, errNotSent)
}

// isSafe reports whether a write was acknowledged at a level that every quorum read must see.
func (o *operation) isSafe() bool {
	return o.err == nil && (o.level == cql.Quorum || o.level == cql.EachQuorum || o.level == cql.All)
}

// isExcusable reports whether the operation succeeded, or failed in a way that faults explain.
func (o *operation) isExcusable() bool {
	if e, ok := errors.AsType[*cql.Error](o.err); ok {
		return slices.Contains([]cql.Code{cql.Unavailable, cql.ReadTimeout, cql.WriteTimeout, cql.ReadFailure, cql.WriteFailure}, e.Code)
	}
	return !errors.Is(o.err, os.ErrDeadlineExceeded)
}

func (o *operation) String() string {
	outcome := "ok"
	for _, r := range o.rows {
		outcome += " " + r.String()
	}
	if o.err != nil {
		outcome = o.err.Error()
	}
	return fmt.Sprintf("%8.3f-%.3f #%d-%d %s %s page %d: %s: %s",
		o.startedAt.Seconds(), o.endedAt.Seconds(), o.start, o.end, o.via, o.level, o.pageSize, o.text, outcome)
}

func describe(operations []*operation) string {
	var text strings.Builder
	for _, o := range slices.SortedFunc(slices.Values(operations), func(a, b *operation) int { return cmp.Compare(a.start, b.start) }) {
		fmt.Fprintln(&text, o)
	}
	return text.String()
}

// journal is a list that many goroutines add to. It is read once they have finished.
type journal[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (j *journal[T]) add(entry T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

// latest returns up to n of the last entries, while others are still being added.
func (j *journal[T]) latest(n int) []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.entries[max(0, len(j.entries)-n):]
}

// history holds all the operations of a run.
type history struct {
	journal[*operation]
	clock atomic.Int64
}

// tick returns a number above all that it returned before.
func (h *history) tick() int64 { return h.clock.Add(1) }

// user is a client whose operations go into a history.
type user struct {
	*rand.Rand
	*history
	client client
	// via coordinates the next operation.
	via *machine
}

func (u *user) run(level cql.Consistency, pageSize int, format string, args ...any) *operation {
	o := &operation{text: fmt.Sprintf(format, args...), level: level, pageSize: pageSize, via: u.via}
	o.start, o.startedAt = u.tick(), time.Since(u.via.began)
	o.rows, o.err = u.client.query(u.via, o.text, level, pageSize)
	o.end, o.endedAt = u.tick(), time.Since(u.via.began)
	u.add(o)
	return o
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// workload uses one table, and knows what its users may be told.
type workload interface {
	// table returns the table's name and its columns.
	table() (name, columns string)
	// step runs one random operation. It is safe for concurrent use.
	step(*user)
	// audit reads everything, and returns the first failure.
	audit(*user) error
	// check returns an error, with the operations that show it, if a promise was broken.
	check() error
}
