package system

import (
	"net/netip"
	"strconv"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
)

const (
	localKey = "local"
	// partitioner is the class by which drivers know how to compute tokens.
	partitioner = "org.apache.cassandra.dht.Murmur3Partitioner"
	// protocolVersion is the newest version of the native protocol that the server speaks.
	protocolVersion = "5"
	// storagePort is the customary port between nodes. Drivers do not dial it, but some fail on a null.
	storagePort = 7000
)

func addLocal(b *builder, node *Node, state *metadata.State, local netip.AddrPort) {
	if !b.wants(localKey) {
		return
	}
	b.addRow(localKey)
	b.setText("bootstrapped", "COMPLETED")
	b.setText("cluster_name", state.Cluster.Name)
	b.setText("cql_version", CQLVersion)
	b.setText("native_protocol_version", protocolVersion)
	b.setText("partitioner", partitioner)
	b.setText("release_version", ReleaseVersion)
	b.setInt("gossip_generation", int(node.Started.Unix()))
	id, version := node.ID, state.SchemaVersion()
	b.set("host_id", id[:])
	b.set("schema_version", version[:])
	setAddresses(b, node.Addresses, local)
	for _, member := range state.Cluster.Nodes {
		if member.ID != node.ID {
			continue
		}
		b.setText("data_center", member.Datacenter)
		b.setText("rack", member.Rack)
		for _, token := range member.Tokens {
			b.addElement("tokens", strconv.AppendInt(nil, token, 10))
		}
	}
}

// setAddresses never gives an address that cannot be dialled, such as 0.0.0.0.
func setAddresses(b *builder, addresses metadata.Addresses, local netip.AddrPort) {
	rpc := addresses.RPC
	if !isDialable(rpc.Addr()) && isDialable(local.Addr()) {
		rpc = local
	}
	// A statement that came over no connection is on this machine.
	rpcAddress := dialableOr(rpc.Addr(), netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	listen := dialableOr(addresses.Listen, rpcAddress)
	b.set("rpc_address", rpcAddress.AsSlice())
	b.set("listen_address", listen.AsSlice())
	b.set("broadcast_address", dialableOr(addresses.Broadcast, listen).AsSlice())
	b.setInt("rpc_port", int(rpc.Port()))
	b.setInt("listen_port", storagePort)
	b.setInt("broadcast_port", storagePort)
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
