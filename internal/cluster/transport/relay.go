package transport

import (
	"net/netip"
	"slices"

	"github.com/google/uuid"
)

// Relay is like Send to each node, but one copy goes to the first, which passes it on. Each replies straight to us.
//
// If the first is unreachable, the others are sent their own copies. If it fails later, or cannot reach
// one of them, their calls end only by timeout, so a message without one is not relayed but sent to each.
func (t *Transport) Relay(to []uuid.UUID, m Message, done func(Reply)) {
	if len(to) < 2 || m.Timeout == 0 || slices.Contains(to, t.self()) {
		for _, id := range to {
			t.Send(id, m, done)
		}
		return
	}
	hops := make([]hop, 0, len(to)-1)
	for _, node := range to[1:] {
		if id, ok := t.peer(node).expectRelayed(m, done); ok {
			hops = append(hops, hop{node, id})
		}
	}
	t.peer(to[0]).request(m, hops, done)
}

// expectRelayed records a call that another node will deliver, or fails it and reports false.
func (p *peer) expectRelayed(m Message, done func(Reply)) (id uint64, ok bool) {
	if done == nil {
		return 0, true
	}
	now := p.t.now()
	f := requestFrame(m, now)
	p.mu.Lock()
	defer p.unlock()
	f.id = p.expect(&f, now, done)
	if err := p.admit(&f); err != nil {
		p.abandon(f, err)
		return 0, false
	}
	return f.id, true
}

// scatter sends a request to each of its hops, on behalf of an origin unless that is nil.
func (t *Transport) scatter(f frame, origin *route) {
	hops := f.route.hops
	f.route = origin
	for _, h := range hops {
		f.id = h.id
		p := t.peer(h.node)
		p.mu.Lock()
		if !p.local {
			p.post(f)
		}
		p.unlock()
	}
}

// follow does what the route of a request from p asks, and returns the node that waits for the reply.
func (p *peer) follow(f frame) *peer {
	if f.isForwarded() {
		origin := p.t.peer(f.route.origin)
		origin.hear(f.route.address)
		return origin
	}
	p.mu.Lock()
	origin := &route{origin: p.id, address: p.heard}
	p.mu.Unlock()
	p.t.scatter(f, origin)
	return p
}

// hear records an address that was learned at second hand.
func (p *peer) hear(addr netip.AddrPort) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.in == nil {
		p.heard = addr
	}
}
