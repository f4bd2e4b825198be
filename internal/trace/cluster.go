package trace

import (
	"net/netip"
	"time"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cluster"
	"github.com/sibyldb/sibyl/internal/cluster/transport"
)

// NewStore returns a node's Store, which answers the other nodes from now on.
func NewStore(c *cluster.Cluster, now func() time.Time) *Store {
	s := &Store{
		Self: c.ID, Send: c.Transport.Send, Now: now,
		Address: func(node uuid.UUID) netip.AddrPort {
			if node == c.ID {
				return c.Self().Address
			}
			return c.Gossip.View()[node].Address
		},
		Peers: func() (up []uuid.UUID) {
			for id, member := range c.Gossip.View() {
				if member.Alive && id != c.ID {
					up = append(up, id)
				}
			}
			return up
		},
	}
	c.Transport.Handle(transport.FetchTraces, s.Serve)
	return s
}
