// Package metadata keeps what all nodes must agree on: the schema and the members.
//
// It changes only through commands, which are applied in order and give the same
// result on any node. Each one starts a numbered epoch.
package metadata

import (
	"encoding/binary"
	"net/netip"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/schema"
)

// State is the metadata of one epoch. It is immutable.
type State struct {
	Epoch   uint64
	Cluster Cluster
	Catalog *schema.Catalog
}

// Cluster is a cluster's identity and members.
type Cluster struct {
	ID    uuid.UUID `json:"id"`
	Name  string    `json:"name"`
	Nodes []Node    `json:"nodes"`
}

// Node is a member of the cluster. It is known by ID, so its addresses may change.
type Node struct {
	ID         uuid.UUID `json:"id"`
	Datacenter string    `json:"datacenter"`
	Rack       string    `json:"rack"`
	Tokens     []int64   `json:"tokens"`
}

// Addresses are where a node is reached while it runs.
type Addresses struct {
	// Listen is the address that it binds for other nodes, and Broadcast the one that it tells them.
	Listen, Broadcast netip.Addr
	// RPC is what clients are told. Where its address is unspecified, each is told the one that it dialled.
	RPC netip.AddrPort
}

// SchemaVersion returns the id by which drivers see that nodes agree on the schema.
func (s *State) SchemaVersion() uuid.UUID {
	return uuid.NewMD5(s.Cluster.ID, binary.BigEndian.AppendUint64(nil, s.Epoch))
}
