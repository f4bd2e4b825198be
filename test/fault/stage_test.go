package fault

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl"
	"github.com/sibyldb/sibyl/internal/admin"
	"github.com/sibyldb/sibyl/internal/cluster/transport"
	"github.com/sibyldb/sibyl/internal/cql"
)

// stage is the cluster on which one history of people is played.
type stage struct {
	// nodes is how many there are, unless their datacenters are given.
	nodes       int
	datacenters []string
	// factor is the replicas in each datacenter.
	factor   int
	timeouts sibyl.Timeouts
	// schema is run once people is there.
	schema []string
}

var (
	indexOnK   = []string{"CREATE INDEX people_k ON k.people (k)"}
	allDerived = slices.Concat(earlyDerived, lateDerived)
	// noHints keeps none for a node that is known to be down.
	noHints = sibyl.Timeouts{MaxHintWindow: time.Millisecond}
	// longWrites outlasts any delay of stall.
	longWrites = sibyl.Timeouts{WriteTimeout: patience}
)

// play runs a test. Unless the stage has datacenters, its one is east.
func (s stage) play(t *testing.T, test func(w *world, nodes []*machine)) {
	inBubble(t, func(t *testing.T) {
		if s.datacenters == nil {
			s.datacenters = slices.Repeat([]string{"east"}, s.nodes)
		}
		configs, replication := make([]sibyl.Config, len(s.datacenters)), "{'class': 'NetworkTopologyStrategy'"
		for i, datacenter := range s.datacenters {
			if configs[i].Datacenter = datacenter; slices.Index(s.datacenters, datacenter) == i {
				replication += fmt.Sprintf(", '%s': %d", datacenter, s.factor)
			}
		}
		w := newWorld(t, 1, s.timeouts)
		w.form(configs, replication+"}", new(people))
		// This table tells where a term of an index lies.
		w.run("CREATE TABLE k.terms (term blob PRIMARY KEY)")
		w.run(s.schema...)
		w.must(await(time.Minute, time.Second, w.checkBuilt))
		test(w, w.all())
	})
}

func (w *world) run(statements ...string) {
	for _, text := range statements {
		w.t.Helper()
		w.must(w.execute(text))
	}
}

// replicas returns the machines that hold a partition.
func (w *world) replicas(table string, key any) (holders []*machine) {
	var ids []uuid.UUID
	w.must(w.onAny(func(m *machine) error { return m.call(&ids, "getendpoints('k', '%s', '%v')", table, key) }))
	s, err := w.survey()
	w.must(err)
	for _, id := range ids {
		holders = append(holders, w.where(func(m *machine) bool { return m.addr == s.Member(id).Address.Addr() })...)
	}
	return holders
}

func (w *world) rowHolders(partition int) []*machine { return w.replicas("people", partition) }

// entryHolders returns the machines that hold a value's entries in a global index of an int.
func (w *world) entryHolders(value int) []*machine {
	return w.replicas("terms", fmt.Sprintf("%x", cql.Int.AppendOrdered(nil, cql.EncodeInt32(int32(value)))))
}

// first returns the least positive number that fits. Tokens are random, so a history must look for the keys that it needs.
func (w *world) first(fits func(int) bool) int {
	for n := 1; n < 1000; n++ {
		if fits(n) {
			return n
		}
	}
	w.t.Fatal("no key lies where it is needed")
	return 0
}

func except(all []*machine, some ...*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(all), func(m *machine) bool { return slices.Contains(some, m) })
}

// apart runs work while no message passes between two groups, and each knows it. With noHints, neither learns what the other wrote.
func (w *world) apart(some []*machine, work func()) {
	heal := w.separate(some, except(w.all(), some...))
	time.Sleep(noticeTime)
	work()
	heal()
	time.Sleep(noticeTime)
}

// stall begins work, and holds up the first messages that it sends for up to limit. No time passes until finish is called.
func (w *world) stall(limit time.Duration, work func() error) (finish func()) {
	synctest.Wait()
	w.network.Disturb(transport.Faults{MaxDelay: limit})
	done := make(chan error, 1)
	go func() { done <- work() }()
	synctest.Wait()
	w.network.Disturb(transport.Faults{})
	return func() { w.t.Helper(); w.must(<-done) }
}

// expect checks the rows of a query, in any order.
func (m *machine) expect(level cql.Consistency, want, format string, args ...any) {
	m.t.Helper()
	if o := m.ask(level, format, args...); o.err != nil || strings.Join(texts(o.rows), " ") != want {
		m.t.Fatalf("the rows should be %q:\n%s", want, o)
	}
}

// expectFound checks that the index on k gives just the row 0 of a partition for a value.
func (m *machine) expectFound(level cql.Consistency, value, partition int) {
	m.t.Helper()
	m.expect(level, fmt.Sprintf("[%d 0]", partition), "SELECT p, c FROM k.people WHERE k = %d", value)
}

// verdict verifies an index or a view, which also mends what its reads find.
func (m *machine) verdict(name string) admin.Derivative {
	m.t.Helper()
	var all []admin.Derivative
	m.must(m.call(&all, "verify('k')"))
	return all[slices.IndexFunc(all, func(d admin.Derivative) bool { return d.Name == name })]
}

func (m *machine) expectStale(want int) {
	m.t.Helper()
	if d := m.verdict("people_k"); d.Stale != want || d.Missing > 0 {
		m.t.Fatalf("the index should have %d stale entries, and lack none: %+v", want, d)
	}
}

// sweep has each node that serves remove all the garbage and stale entries that it may.
func (w *world) sweep() {
	w.t.Helper()
	for _, m := range w.serving() {
		w.must(m.call(nil, "compact()"))
	}
}

// lose destroys a machine and has it removed.
func (w *world) lose(m *machine) {
	lost := member{machine: m}
	w.must(lost.identify())
	m.kill(0)
	m.bury()
	time.Sleep(noticeTime)
	w.must(w.remove(lost))
	w.must(await(time.Minute, time.Second, w.checkBuilt))
}

// countSyncs returns how often the node syncs during work.
func (m *machine) countSyncs(work func()) int {
	m.process.fuse.Store(0)
	work()
	return int(-m.process.fuse.Load())
}

// fill sets columns in the rows from first up to end of a partition.
func (m *machine) fill(level cql.Consistency, partition, first, end int, assignments string) {
	m.t.Helper()
	const rowsAtOnce = 500
	for ; first < end; first += rowsAtOnce {
		var keys []string
		for c := first; c < min(first+rowsAtOnce, end); c++ {
			keys = append(keys, fmt.Sprint(c))
		}
		m.write(level, "UPDATE k.people SET %s WHERE p = %d AND c IN (%s)", assignments, partition, strings.Join(keys, ","))
	}
}
