package system

import (
	"net/netip"
	"strconv"

	"github.com/sibyldb/sibyl/internal/cluster/gossip"
	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cluster/ring"
	"github.com/sibyldb/sibyl/internal/cql"
)

const (
	localKey = "local"
	// partitioner is the class by which drivers know how to compute tokens.
	partitioner = "org.apache.cassandra.dht.Murmur3Partitioner"
	// protocolVersion is the newest version of the native protocol that the server speaks.
	protocolVersion = "5"
)

func addLocal(b *builder, node *Node, state *metadata.State, local netip.AddrPort) {
	if !b.wants(localKey) {
		return
	}
	b.addRow(localKey)
	b.setText("bootstrapped", "COMPLETED")
	b.setText("cluster_name", state.ClusterName)
	b.setText("cql_version", CQLVersion)
	b.setText("native_protocol_version", protocolVersion)
	b.setText("partitioner", partitioner)
	b.setInt("gossip_generation", int(node.Started.Unix()))
	setAddresses(b, node.Listen, node.Self(), local)
	if self := state.Node(node.Self().ID); self != nil {
		setMember(b, state, &self.Node)
	}
}

// setMember gives every node this one's schema version. A schema change has reached
// the live nodes before it returns, and a dead one catches up when it starts, so
// there is never a reason for a driver to wait.
func setMember(b *builder, state *metadata.State, node *ring.Node) {
	version := state.SchemaVersion()
	b.set("host_id", node.ID[:])
	b.set("schema_version", version[:])
	b.setText("release_version", ReleaseVersion)
	b.setText("data_center", node.Datacenter)
	b.setText("rack", node.Rack)
	for _, token := range node.Tokens {
		b.addElement("tokens", strconv.AppendInt(nil, token, 10))
	}
}

func addPeers(b *builder, node *Node, state *metadata.State) {
	for _, peer := range node.Peers() {
		key, rpc := string(peer.Address.Addr().AsSlice()), peer.RPC.Addr().AsSlice()
		if !b.wants(key) {
			continue
		}
		if b.table.Name == "peers" {
			b.addRow(key)
			b.set("rpc_address", rpc)
		} else {
			b.addRow(key, string(cql.EncodeInt32(int32(peer.Address.Port()))))
			b.set("native_address", rpc)
			b.setInt("native_port", int(peer.RPC.Port()))
		}
		setMember(b, state, peer.Node)
	}
}

// setAddresses never gives an address that cannot be dialled, such as 0.0.0.0.
func setAddresses(b *builder, bound netip.Addr, self gossip.Member, local netip.AddrPort) {
	rpc := self.RPC
	if !isDialable(rpc.Addr()) && isDialable(local.Addr()) {
		rpc = local
	}
	// A statement that came over no connection is on this machine.
	rpcAddress := dialableOr(rpc.Addr(), netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	listen := dialableOr(bound, rpcAddress)
	b.set("rpc_address", rpcAddress.AsSlice())
	b.set("listen_address", listen.AsSlice())
	b.set("broadcast_address", dialableOr(self.Address.Addr(), listen).AsSlice())
	b.setInt("rpc_port", int(rpc.Port()))
	b.setInt("listen_port", int(self.Address.Port()))
	b.setInt("broadcast_port", int(self.Address.Port()))
}

func isDialable(address netip.Addr) bool {
	return address.IsValid() && !address.Unmap().IsUnspecified()
}

func dialableOr(address, fallback netip.Addr) netip.Addr {
	if isDialable(address) {
		return address.Unmap()
	}
	return fallback
}

func addPrepared(b *builder, node *Node) {
	if node.Prepared == nil {
		return
	}
	for _, statement := range node.Prepared() {
		id := string(statement.ID)
		if !b.wants(id) {
			continue
		}
		b.addRow(id)
		b.setText("query_string", statement.Text)
		if statement.Keyspace != "" {
			b.setText("logged_keyspace", statement.Keyspace)
		}
	}
}
