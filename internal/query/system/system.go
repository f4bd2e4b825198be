// Package system computes the rows of the system keyspaces' tables.
//
// Nothing is stored: each read builds whole partitions from the metadata, with
// the values that Cassandra 5.0 would give. The caller slices, filters and pages
// them as it does any others. The tables are defined in package schema.
package system

import (
	"context"
	"net/netip"
	"time"

	"github.com/sibyldb/sibyl/internal/cluster"
	"github.com/sibyldb/sibyl/internal/cluster/gossip"
	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/stats"
)

// The versions that clients are told. Drivers choose their queries by the release, and some cannot parse a suffix.
const (
	ReleaseVersion = "5.0.9"
	CQLVersion     = "3.4.7"
)

// Node is what this node knows of itself, beyond the cluster's metadata.
type Node struct {
	// Listen is the address that it binds for other nodes.
	Listen netip.Addr
	// Self returns its id and addresses. Where its RPC address is unspecified, each client is told the one that it dialled.
	Self    func() gossip.Member
	Peers   func() []cluster.Peer
	Started time.Time
	// Prepared lists the statements that are held prepared. It may be nil.
	Prepared func() []Prepared
	// Stats and Members are for Measure.
	Stats   *stats.Recorder
	Members func(context.Context) []Member
}

// Prepared is a prepared statement. Keyspace is empty if its meaning depends on none.
type Prepared struct {
	ID             []byte
	Keyspace, Text string
}

// Read returns the partitions of a system table that have the given keys, or all
// if keys is nil. They are normalized and in order of Key, and belong to the
// caller. local is the address that the client's connection arrived at.
func Read(node *Node, state *metadata.State, table *schema.Table, keys []mutation.Key, local netip.AddrPort) []*mutation.Partition {
	b := newBuilder(table, keys, node.Started)
	switch table.Keyspace {
	case "system":
		switch table.Name {
		case "local":
			addLocal(b, node, state, local)
		case "peers", "peers_v2":
			addPeers(b, node, state)
		case "IndexInfo":
			addBuiltIndexes(b, state.Catalog)
		case "built_views":
			addBuiltViews(b, state.Catalog)
		case "prepared_statements":
			addPrepared(b, node)
		}
	case "system_distributed":
		addViewBuilds(b, state)
	case "system_auth":
		addAuth(b, state.Roles)
	case "system_schema":
		addSchema(b, state.Catalog, false)
	case "system_virtual_schema":
		addSchema(b, state.Catalog, true)
	}
	return b.finish()
}
