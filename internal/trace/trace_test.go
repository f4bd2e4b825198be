package trace

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cluster/transport"
)

func newStore() *Store {
	return &Store{
		Now: time.Now, Address: func(uuid.UUID) netip.AddrPort { return netip.MustParseAddrPort("127.0.0.1:7000") },
		Peers: func() []uuid.UUID { return []uuid.UUID{{1}} },
		Send: func(to uuid.UUID, _ transport.Message, done func(transport.Reply)) {
			done(transport.Reply{From: to, Err: transport.ErrTimeout})
		},
	}
}

func TestUntracedRequestsAllocateNothing(t *testing.T) {
	r, name, done := (*Store)(nil).Begin("", netip.Addr{}), t.Name(), func(transport.Reply) {}
	if n := testing.AllocsPerRun(10, func() {
		defer r.Local()()
		r.Statement(name)
		r.Event("Reading ", name, ".", name)
		r.Count("Read ", len(name)<<10, " rows")
		r.Call(transport.Read, done, uuid.UUID{1})(transport.Reply{})
	}); n > 0 {
		t.Errorf("got %v allocations", n)
	}
}

func TestBounds(t *testing.T) {
	s := newStore()
	var last *Recorder
	for range 10 {
		last = s.Begin("", netip.Addr{})
		for range maxEvents + 7 {
			last.Event(strings.Repeat("é", maxTextBytes))
		}
		last.Finish()
		last.Event("late")
	}
	sessions, silent, err := s.Find(t.Context(), nil)
	if err != nil || len(silent) != 1 || len(sessions) != 3 {
		t.Fatalf("got %d sessions, the silent nodes %v, and %v", len(sessions), silent, err)
	}
	newest := sessions[2]
	if events := newest.Events; newest.ID != uuid.UUID(last.ID()) || len(events[0].Activity) > maxTextBytes ||
		events[len(events)-1].Activity != "Left out 7 further events" {
		t.Errorf("the newest session is %v, and ends with %+v", newest.ID, events[len(events)-1])
	}
}
