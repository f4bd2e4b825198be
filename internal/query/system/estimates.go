package system

import (
	"math"
	"slices"
	"strconv"

	"github.com/sibyldb/sibyl/internal/cluster/ring"
	"github.com/sibyldb/sibyl/internal/stats"
)

func anyNode(*ring.Node) bool { return true }

func (m measuring) addSizeEstimates(t *stats.Table) { m.addEstimates(t, anyNode, t.Name) }

func (m measuring) addTableEstimates(t *stats.Table) {
	m.addEstimates(t, anyNode, t.Name, "primary")
	if self := m.state.Node(m.node.Stats.Self); self != nil {
		m.addEstimates(t, func(n *ring.Node) bool { return n.Datacenter == self.Datacenter }, t.Name, "local_primary")
	}
}

// addEstimates adds a row for each range of which this node is the first replica among some.
func (m measuring) addEstimates(t *stats.Table, among func(*ring.Node) bool, clustering ...string) {
	if t.Index() != "" {
		return
	}
	for _, r := range m.state.Layout(m.state.Catalog.Keyspace(t.Keyspace)).Read.Ranges() {
		if first := slices.IndexFunc(r.Replicas, among); first < 0 || r.Replicas[first].ID != m.node.Stats.Self {
			continue
		}
		// Cassandra's ranges leave out their start, and the lowest token stands for both ends of the ring.
		start, end := max(r.First, math.MinInt64+1)-1, r.Last
		if end == math.MaxInt64 {
			end = math.MinInt64
		}
		m.addRow(t.Keyspace, append(slices.Clip(clustering), strconv.FormatInt(start, 10), strconv.FormatInt(end, 10))...)
		count, mean := t.Partitions.Within(r.TokenRange)
		m.setBigint("partitions_count", count)
		m.setBigint("mean_partition_size", mean)
	}
}
