package system

import (
	"net/netip"
	"strconv"
	"time"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cluster/ring"
	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/stats"
)

const mebibyte = 1 << 20

// Member is a node of the cluster as this one sees it. Load is the bytes on its disk, or -1 if it did not answer.
type Member struct {
	ring.Node
	Address netip.AddrPort
	Up      bool
	Load    int64
}

// measuring makes rows of a table of statistics.
type measuring struct {
	*builder
	node  *Node
	state *metadata.State
}

// A tableView adds the rows about one stored table.
type tableView struct {
	add func(measuring, *stats.Table)
	// ofPartitions is set if it needs a survey. A table that has had none gets no row.
	ofPartitions bool
}

var tableViews = map[string]tableView{
	"local_read_latency":        latencyView(func(t *stats.Table) stats.Series { return t.Local[stats.Read] }),
	"local_write_latency":       latencyView(func(t *stats.Table) stats.Series { return t.Local[stats.Write] }),
	"local_scan_latency":        latencyView(func(t *stats.Table) stats.Series { return t.Local[stats.Scan] }),
	"coordinator_read_latency":  latencyView(func(t *stats.Table) stats.Series { return t.Coordinated[stats.Read] }),
	"coordinator_write_latency": latencyView(func(t *stats.Table) stats.Series { return t.Coordinated[stats.Write] }),
	"coordinator_scan_latency":  latencyView(func(t *stats.Table) stats.Series { return t.Coordinated[stats.Scan] }),

	"rows_per_read":       {add: func(m measuring, t *stats.Table) { m.addPerRead(t, t.RowsPerRead) }},
	"tombstones_per_read": {add: func(m measuring, t *stats.Table) { m.addPerRead(t, t.TombstonesPerRead) }},
	"sstables_per_read":   {add: func(m measuring, t *stats.Table) { m.addPerRead(t, t.SSTablesPerRead) }},
	"disk_usage":          {add: func(m measuring, t *stats.Table) { m.addMebibytes(t, t.DiskBytes) }},

	"max_partition_size": {func(m measuring, t *stats.Table) { m.addMebibytes(t, t.Partitions.Bytes.Max) }, true},
	"partition_sizes":    {func(m measuring, t *stats.Table) { m.addSummary(t, t.Partitions.Bytes) }, true},
	"partition_cells":    {func(m measuring, t *stats.Table) { m.addSummary(t, t.Partitions.Cells) }, true},
	"top_partitions":     {measuring.addTopPartitions, true},
	"size_estimates":     {measuring.addSizeEstimates, true},
	"table_estimates":    {measuring.addTableEstimates, true},
}

func (m measuring) addMembers(members []Member) {
	for _, member := range members {
		key := string(member.Address.Addr().AsSlice())
		if !member.Address.IsValid() || !m.wants(key) {
			continue
		}
		m.addRow(key, string(cql.EncodeInt32(int32(member.Address.Port()))))
		m.setText("dc", member.Datacenter)
		m.setText("rack", member.Rack)
		m.setText("host_id", member.ID.String())
		m.set("up", cql.EncodeBool(member.Up))
		if member.Load >= 0 {
			m.setText("load", strconv.FormatInt(member.Load, 10))
		}
	}
}

func latencyView(of func(*stats.Table) stats.Series) tableView {
	return tableView{add: func(m measuring, t *stats.Table) {
		series := of(t)
		m.addSeries(t, series, "_ms", float64(time.Millisecond))
		m.setDouble("per_second", float64(series.Recent.Count)/max(m.node.Stats.Window(), time.Second).Seconds())
	}}
}

func (m measuring) addPerRead(t *stats.Table, series stats.Series) { m.addSeries(t, series, "", 1) }

func (m measuring) addSeries(t *stats.Table, series stats.Series, suffix string, unit float64) {
	m.addRow(t.Keyspace, t.Name)
	m.setBigint("count", series.Total)
	m.setDouble("p50th"+suffix, float64(series.Recent.P50)/unit)
	m.setDouble("p99th"+suffix, float64(series.Recent.P99)/unit)
	m.setDouble("max"+suffix, float64(series.Recent.Max)/unit)
}

// addMebibytes rounds up, as Cassandra does.
func (m measuring) addMebibytes(t *stats.Table, bytes int64) {
	m.addRow(t.Keyspace, t.Name)
	m.setBigint("mebibytes", (bytes+mebibyte-1)/mebibyte)
}

func (m measuring) addSummary(t *stats.Table, s stats.Summary) {
	m.addRow(t.Keyspace, t.Name)
	m.setBigint("last_update", t.Partitions.At.UnixMilli())
	if m.setBigint("count", s.Count); s.Count == 0 {
		return
	}
	m.setDouble("mean", s.Mean())
	for name, value := range map[string]int64{"min": s.Min, "p50th": s.P50, "p75th": s.P75, "p95th": s.P95, "p98th": s.P98, "p99th": s.P99, "max": s.Max} {
		m.setBigint(name, value)
	}
}

func (m measuring) addTopPartitions(t *stats.Table) {
	list := m.table.Column("top").Type
	add := func(kind string, partitions []stats.Partition, figure func(stats.Partition) int64) {
		if len(partitions) == 0 {
			return
		}
		pairs := make([][]byte, len(partitions))
		for i, p := range partitions {
			pairs[i] = list.Params[0].Join([][]byte{[]byte(p.Key), cql.EncodeInt64(figure(p))})
		}
		m.addRow(t.Keyspace, t.Name, kind)
		m.setBigint("last_update", t.Partitions.At.UnixMilli())
		m.set("top", list.Join(pairs))
	}
	large, deleted := t.Partitions.Notable()
	add("SIZES", large, func(p stats.Partition) int64 { return p.Bytes })
	add("TOMBSTONES", deleted, func(p stats.Partition) int64 { return p.Tombstones })
}
