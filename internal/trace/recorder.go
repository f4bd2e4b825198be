// Package trace records the steps of the requests that clients ask to have traced, and keeps them for system_traces.
//
// An untraced request has a nil *Recorder, whose methods do nothing: they neither allocate nor read the clock.
// A trace holds no bound value, no error message, and no statement that may have a password in it.
package trace

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cluster/transport"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

const (
	// maxEvents and maxTextBytes bound one trace, since a scan or a batch can take any number of steps.
	maxEvents    = 1000
	maxTextBytes = 1 << 10

	hiddenStatement = "<a statement that may hold a password>"
)

// The roles in which a node takes a step. They stand where Cassandra names a thread.
const (
	coordinatorRole = "coordinator"
	replicaRole     = "replica"
)

// Session is the trace of one request. Once stored it is immutable.
type Session struct {
	ID          uuid.UUID
	Client      netip.Addr
	Coordinator netip.AddrPort
	Request     string
	Parameters  map[string]string
	Started     time.Time
	Duration    time.Duration
	Events      []Event
}

// Event is a step. Its time is the coordinator's, whichever node is its source.
type Event struct {
	ID             uuid.UUID
	Activity, Role string
	Source         netip.AddrPort
	Elapsed        time.Duration
}

// Recorder gathers a Session. It is safe for concurrent use, and ignores what comes after Finish.
type Recorder struct {
	store *Store

	mu       sync.Mutex
	session  Session
	omitted  int
	finished bool
}

// ID returns what the client looks the trace up by.
func (r *Recorder) ID() []byte {
	if r == nil {
		return nil
	}
	return r.session.ID[:]
}

// Set notes a parameter of the request.
func (r *Recorder) Set(name, value string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.finished {
		r.session.Parameters[name] = clip(value)
	}
}

// Statement notes the request's text.
func (r *Recorder) Statement(text string) {
	if r == nil {
		return
	}
	if text = clip(text); syntax.MayHoldPassword(text) {
		text = hiddenStatement
	}
	r.Set("query", text)
}

// Event notes a step of the coordinator. Its parts are joined only if the request is traced.
func (r *Recorder) Event(parts ...string) {
	if r != nil {
		r.add(r.session.Coordinator, coordinatorRole, strings.Join(parts, ""))
	}
}

// Count is Event for a step with a number in it.
func (r *Recorder) Count(before string, n int, after string) {
	if r != nil {
		r.Event(before, strconv.Itoa(n), after)
	}
}

// Local notes that this node's own replica starts on the request. The caller calls done when it has finished.
func (r *Recorder) Local() (done func()) {
	if r == nil {
		return func() {}
	}
	started := time.Now()
	return func() {
		r.add(r.session.Coordinator, replicaRole, fmt.Sprintf("Served locally in %d microseconds", time.Since(started).Microseconds()))
	}
}

// Call notes that a message is about to be sent to nodes, and returns a done that also notes each reply.
func (r *Recorder) Call(verb transport.Verb, done func(transport.Reply), nodes ...uuid.UUID) func(transport.Reply) {
	if r == nil {
		return done
	}
	name := verbName(verb)
	for _, node := range nodes {
		r.Event("Sending ", name, " to ", r.store.Address(node).String())
	}
	sent := time.Now()
	return func(reply transport.Reply) {
		outcome := "Answered"
		if reply.Err != nil {
			outcome = "Failed to answer"
		}
		r.add(r.store.Address(reply.From), replicaRole, fmt.Sprintf("%s %s in %d microseconds", outcome, name, time.Since(sent).Microseconds()))
		done(reply)
	}
}

func verbName(verb transport.Verb) string {
	switch verb {
	case transport.Read:
		return "READ"
	case transport.Write:
		return "MUTATION"
	case transport.Search:
		return "INDEX_SEARCH"
	case transport.Increment:
		return "COUNTER_MUTATION"
	case transport.Prepare:
		return "PAXOS_PREPARE"
	case transport.Propose:
		return "PAXOS_PROPOSE"
	case transport.Commit:
		return "PAXOS_COMMIT"
	case transport.StoreBatch:
		return "BATCH_STORE"
	}
	return "a message"
}

func (r *Recorder) add(source netip.AddrPort, role, activity string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.finished:
	case len(r.session.Events) >= maxEvents:
		r.omitted++
	default:
		r.append(source, role, activity)
	}
}

func (r *Recorder) append(source netip.AddrPort, role, activity string) {
	s := &r.session
	elapsed := time.Since(s.Started)
	s.Events = append(s.Events, Event{uuid.UUID(cql.NewTimeUUID(s.Started.Add(elapsed))), clip(activity), role, source, elapsed})
}

// Finish stores the trace, which any node can read from then on. It is called once.
func (r *Recorder) Finish() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.omitted > 0 {
		r.append(r.session.Coordinator, coordinatorRole, fmt.Sprintf("Left out %d further events", r.omitted))
	}
	r.finished, r.session.Duration = true, time.Since(r.session.Started)
	r.store.add(new(r.session))
}

// clip returns valid text of a bounded size, which does not keep a longer one in memory.
func clip(text string) string {
	if len(text) > maxTextBytes {
		text = text[:maxTextBytes-len("...")] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
