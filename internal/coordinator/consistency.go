package coordinator

import (
	"fmt"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
)

// checkAvailable refuses a level that needs more replicas than there are. As in
// Cassandra, that follows from the replication factor, however few the nodes.
func (c *Coordinator) checkAvailable(state *metadata.State, table *schema.Table, level cql.Consistency) error {
	keyspace := state.Catalog.Keyspace(table.Keyspace)
	if keyspace == nil {
		return cql.Invalidf("keyspace %s does not exist", table.Keyspace)
	}
	total, local := keyspace.Replication.Factor, keyspace.Replication.Factor
	if keyspace.Replication.Strategy == schema.NetworkTopology {
		total, local = 0, keyspace.Replication.Datacenters[c.self.Datacenter]
		for _, factor := range keyspace.Replication.Datacenters {
			total += factor
		}
	}
	required, alive := requiredReplicas(level, total, local), min(local, 1)
	if alive >= required {
		return nil
	}
	return &cql.Error{
		Code: cql.Unavailable, Consistency: level, Required: required, Alive: alive,
		Message: fmt.Sprintf("Cannot achieve consistency level %s: it needs %d replicas of keyspace %s, and this cluster has %d",
			level, required, table.Keyspace, alive),
	}
}

// requiredReplicas takes a keyspace's replication factor in all datacenters and in the coordinator's.
func requiredReplicas(level cql.Consistency, total, local int) int {
	switch level {
	case cql.Two:
		return 2
	case cql.Three:
		return 3
	case cql.Quorum, cql.EachQuorum, cql.Serial:
		return total/2 + 1
	case cql.LocalQuorum, cql.LocalSerial:
		return local/2 + 1
	case cql.All:
		return max(total, 1)
	}
	return 1
}
