package server

import (
	"net/netip"
	"sync"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cluster"
	"github.com/sibyldb/sibyl/internal/cluster/gossip"
	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/protocol"
)

// peer is what clients have been told of another node.
type peer struct {
	address netip.AddrPort
	isUp    bool
}

// FollowCluster has clients told when other nodes join, leave, start serving and stop.
// It also ends the connections whose login no longer stands.
func (s *Server) FollowCluster(c *cluster.Cluster) {
	var mu sync.Mutex
	told := map[uuid.UUID]peer{}
	refresh := func() {
		mu.Lock()
		defer mu.Unlock()
		now := map[uuid.UUID]peer{}
		for _, p := range c.Peers() {
			now[p.ID] = peer{p.RPC, p.IsUp}
		}
		for id, was := range told {
			if now[id].address != was.address {
				s.announceNode(protocol.NodeRemoved, was.address)
			}
		}
		for id, is := range now {
			was := told[id]
			if is.address != was.address {
				s.announceNode(protocol.NodeAdded, is.address)
			}
			if is != was && is.isUp {
				s.announceNode(protocol.NodeUp, is.address)
			} else if is != was {
				s.announceNode(protocol.NodeDown, is.address)
			}
		}
		told = now
	}
	c.OnMember(func(_, _ gossip.Member) { refresh() })
	c.Log.Watch(func(old, next *metadata.State) {
		if old.Stage != next.Stage {
			refresh()
		}
		if old.Roles != next.Roles {
			s.expelStrangers(next.Roles)
		}
	})
	refresh()
}
