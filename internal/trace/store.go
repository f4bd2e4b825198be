package trace

import (
	"context"
	"encoding/json"
	"net/netip"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cluster/transport"
	"github.com/sibyldb/sibyl/internal/cql"
)

// Keyspace holds the tables that show traces.
const Keyspace = "system_traces"

const (
	// lifetime is Cassandra's trace_type_query_ttl.
	lifetime = 24 * time.Hour
	// capacity is about how many bytes of traces a node keeps. The oldest make room.
	capacity = 4 << 20
	// These estimate memory beyond that of the texts.
	sessionBytes, eventBytes = 640, 96
	fetchTimeout             = 2 * time.Second
)

// Store keeps, in memory, the traces of the requests that this node coordinated, and asks
// other nodes for theirs. Set its fields before use; it is then safe for concurrent use.
type Store struct {
	Self    uuid.UUID
	Address func(node uuid.UUID) netip.AddrPort
	// Peers returns the other nodes that are up, and Send reaches them.
	Peers func() []uuid.UUID
	Send  func(to uuid.UUID, m transport.Message, done func(transport.Reply))
	// Now is the time for expiry.
	Now func() time.Time

	mu sync.Mutex
	// kept has the oldest first.
	kept []entry
	size int
}

type entry struct {
	*Session
	size    int
	expires time.Time
}

// Begin starts the trace of a request, named as Cassandra names it. A nil Store traces nothing.
func (s *Store) Begin(request string, client netip.Addr) *Recorder {
	if s == nil {
		return nil
	}
	now := time.Now()
	// Whoever has the id may read the trace, so its second half is random.
	id := uuid.New()
	copy(id[:8], cql.NewTimeUUID(now))
	return &Recorder{store: s, session: Session{
		ID: id, Client: client, Coordinator: s.Address(s.Self),
		Request: request, Parameters: map[string]string{}, Started: now,
	}}
}

func (s *Store) add(session *Session) {
	size := sessionBytes + cap(session.Events)*eventBytes
	for _, value := range session.Parameters {
		size += len(value)
	}
	for _, event := range session.Events {
		size += len(event.Activity)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept, s.size = append(s.kept, entry{session, size, s.Now().Add(lifetime)}), s.size+size
	s.trim()
}

func (s *Store) trim() {
	for now := s.Now(); len(s.kept) > 0 && (s.size > capacity || !now.Before(s.kept[0].expires)); s.kept = s.kept[1:] {
		s.size -= s.kept[0].size
		s.kept[0] = entry{}
	}
}

// local returns this node's sessions that have the ids, or all if ids is nil.
func (s *Store) local(ids []uuid.UUID) (sessions []*Session) {
	wanted := make(map[uuid.UUID]bool, len(ids))
	for _, id := range ids {
		wanted[id] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trim()
	for _, e := range s.kept {
		if ids == nil || wanted[e.ID] {
			sessions = append(sessions, e.Session)
		}
	}
	return sessions
}

// Serve handles transport.FetchTraces. The request is ids and the reply sessions, both as JSON.
func (s *Store) Serve(_ context.Context, request transport.Request) ([]byte, error) {
	var ids []uuid.UUID
	if err := json.Unmarshal(request.Body, &ids); err != nil {
		return nil, err
	}
	return json.Marshal(s.local(ids))
}

// Find returns the cluster's sessions that have the ids, or all if ids is nil.
// Silent are the nodes that may hold others, and seemed to be up but did not answer.
func (s *Store) Find(ctx context.Context, ids []uuid.UUID) (sessions []*Session, silent []netip.AddrPort, err error) {
	sessions = s.local(ids)
	hasAll := func() bool { return ids != nil && len(sessions) >= len(ids) }
	if hasAll() {
		return sessions, nil, nil
	}
	body, err := json.Marshal(ids)
	if err != nil {
		return nil, nil, err
	}
	peers := s.Peers()
	replies := make(chan transport.Reply, len(peers))
	for _, peer := range peers {
		s.Send(peer, transport.Message{Verb: transport.FetchTraces, Body: body, Timeout: fetchTimeout}, func(r transport.Reply) { replies <- r })
	}
	for range peers {
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case reply := <-replies:
			var theirs []*Session
			if reply.Err != nil || json.Unmarshal(reply.Body, &theirs) != nil {
				silent = append(silent, s.Address(reply.From))
			} else if sessions = append(sessions, theirs...); hasAll() {
				return sessions, nil, nil
			}
		}
	}
	return sessions, silent, nil
}
