// Package ring says which nodes hold which tokens, exactly as Cassandra and its
// drivers work it out, and picks the tokens of a new node.
//
// A token ends the range that it owns. All values are immutable and safe for concurrent use.
package ring

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/schema"
)

// Node is a node's place in the ring and in the network.
type Node struct {
	ID         uuid.UUID `json:"id"`
	Datacenter string    `json:"datacenter"`
	Rack       string    `json:"rack"`
	Tokens     []int64   `json:"tokens,omitempty"`
}

// vnode is one token of a node.
type vnode struct {
	token int64
	node  *Node
}

// Ring is a set of nodes with their tokens in order.
type Ring struct {
	nodes  []*Node
	vnodes []vnode

	mu     sync.Mutex // held to add to placed
	placed atomic.Pointer[[]*Placement]
}

// New returns the ring of these nodes, which must not change afterwards.
func New(nodes []*Node) *Ring {
	r := &Ring{nodes: nodes}
	for _, node := range nodes {
		for _, token := range node.Tokens {
			r.vnodes = append(r.vnodes, vnode{token, node})
		}
	}
	slices.SortFunc(r.vnodes, func(a, b vnode) int { return cmp.Compare(a.token, b.token) })
	r.placed.Store(new([]*Placement))
	return r
}

// Nodes returns the nodes as they were given to New.
func (r *Ring) Nodes() []*Node { return r.nodes }

// Place returns where a replication puts its copies. Equal replications give the
// same pointer, and only the first call for one locks or allocates. LocalStrategy has no replicas in the ring.
func (r *Ring) Place(replication schema.Replication) *Placement {
	if p := r.cached(replication); p != nil {
		return p
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.cached(replication)
	if p == nil {
		p = newPlacement(r, replication)
		r.placed.Store(new(append(slices.Clip(*r.placed.Load()), p)))
	}
	return p
}

func (r *Ring) cached(replication schema.Replication) *Placement {
	for _, p := range *r.placed.Load() {
		if p.Replication.Equal(replication) {
			return p
		}
	}
	return nil
}
