package cluster

import (
	"net/netip"

	"github.com/sibyldb/sibyl/internal/cluster/gossip"
	"github.com/sibyldb/sibyl/internal/cluster/ring"
)

// Peer is another node, as drivers are told of it.
type Peer struct {
	*ring.Node
	// Address is where nodes reach it, and RPC where clients do.
	Address, RPC netip.AddrPort
	IsUp         bool
}

// Self returns what this node tells the others of itself.
func (c *Cluster) Self() gossip.Member { return c.Gossip.View()[c.ID] }

// Peers returns the other nodes of the ring that have ever served clients.
func (c *Cluster) Peers() (peers []Peer) {
	state, members := c.Log.State(), c.Gossip.View()
	for _, node := range state.Ring().Nodes() {
		member := members[node.ID]
		if node.ID == c.ID || member.RPC.Port() == 0 || state.IsBanished(node.ID) {
			continue
		}
		if member.RPC.Addr().IsUnspecified() {
			member.RPC = netip.AddrPortFrom(member.Address.Addr(), member.RPC.Port())
		}
		peers = append(peers, Peer{Node: node, Address: member.Address, RPC: member.RPC, IsUp: member.Alive && member.Serving})
	}
	return peers
}
