package system

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cluster"
	"github.com/sibyldb/sibyl/internal/cluster/gossip"
	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cluster/ring"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/schema"
)

func newCluster() (*Node, *metadata.State) {
	self := gossip.Member{ID: uuid.UUID{15: 1}, Address: netip.MustParseAddrPort("127.0.0.3:7000"), RPC: netip.MustParseAddrPort("127.0.0.4:9042")}
	peer := cluster.Peer{
		Node:    &ring.Node{ID: uuid.UUID{15: 2}, Datacenter: "dc1", Rack: "rack2", Tokens: []int64{7}},
		Address: netip.MustParseAddrPort("127.0.0.5:7000"), RPC: netip.MustParseAddrPort("127.0.0.6:9043"),
	}
	node := &Node{
		Started: time.Unix(1_800_000_000, 0),
		Listen:  netip.MustParseAddr("127.0.0.2"),
		Self:    func() gossip.Member { return self },
		Peers:   func() []cluster.Peer { return []cluster.Peer{peer} },
		Prepared: func() []Prepared {
			return []Prepared{{ID: []byte("a"), Text: "SELECT * FROM ks.t"}, {ID: []byte("b"), Keyspace: "ks", Text: "SELECT * FROM t"}}
		},
	}
	member := &metadata.Node{Node: ring.Node{ID: self.ID, Datacenter: "dc1", Rack: "rack1", Tokens: []int64{-5, 9, 10}}}
	return node, &metadata.State{
		Header:  metadata.Header{ClusterName: "Hotels"},
		Nodes:   []*metadata.Node{member},
		Catalog: schema.NewCatalog(),
	}
}

// TestRead runs testdata. The command ddl applies its input. The command
// `read KEYSPACE.TABLE KEY...` prints each row's columns that are not null.
func TestRead(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		node, state := newCluster()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "ddl" {
				apply(t, state, d.Input)
				return "ok"
			}
			keyspace, name, _ := strings.Cut(d.CmdArgs[0].Key, ".")
			table := state.Catalog.Keyspace(keyspace).Table(name)
			var keys []mutation.Key
			for _, arg := range d.CmdArgs[1:] {
				keys = append(keys, table.Key([][]byte{[]byte(arg.Key)}))
			}
			return format(table, Read(node, state, table, keys, netip.AddrPort{}))
		})
	})
}

func apply(t *testing.T, state *metadata.State, script string) {
	for _, span := range syntax.Split(script) {
		stmt, err := syntax.Parse(script[span.Start:span.End])
		if err != nil {
			t.Fatal(err)
		}
		ctx := schema.Context{Seed: uuid.UUID{15: byte(state.Epoch)}, Datacenters: map[string]int{"dc1": 1}}
		if state.Catalog, _, err = state.Catalog.Apply(stmt.(syntax.SchemaChange), ctx); err != nil {
			t.Fatal(err)
		}
		state.Epoch++
	}
}

func format(table *schema.Table, partitions []*mutation.Partition) string {
	var out strings.Builder
	for _, partition := range partitions {
		for i := range partition.Rows {
			row := expr.Row{PartitionKey: [][]byte{partition.Key.Bytes}, Regular: &partition.Rows[i]}
			var values []string
			for _, column := range table.Columns {
				if value := row.Value(column); value != nil {
					values = append(values, column.Name+"="+column.Type.Format(value))
				}
			}
			separator := " "
			if len(values) > 10 {
				separator = "\n  "
			}
			fmt.Fprintln(&out, strings.Join(values, separator))
		}
	}
	return out.String()
}

func TestEveryTableIsWellFormed(t *testing.T) {
	node, state := newCluster()
	node.Prepared = nil
	apply(t, state, `CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
		CREATE TYPE ks.u (a int); CREATE TABLE ks.t (k int PRIMARY KEY, v int); ALTER TABLE ks.t DROP v`)
	for _, keyspace := range schema.NewCatalog().Keyspaces() {
		for _, table := range keyspace.Tables() {
			if got := Read(node, state, table, []mutation.Key{}, netip.AddrPort{}); len(got) > 0 {
				t.Errorf("%s: no keys gave %d partitions", table, len(got))
			}
			partitions := Read(node, state, table, nil, netip.AddrPort{})
			if !slices.IsSortedFunc(partitions, func(a, b *mutation.Partition) int { return a.Key.Compare(b.Key) }) {
				t.Errorf("%s: partitions are out of order", table)
			}
			for _, partition := range partitions {
				for i := range partition.Rows {
					checkRow(t, table, expr.Row{PartitionKey: [][]byte{partition.Key.Bytes}, Regular: &partition.Rows[i]})
				}
			}
		}
	}
}

func checkRow(t *testing.T, table *schema.Table, row expr.Row) {
	if !row.Regular.Marker.IsLive(0) {
		t.Errorf("%s: a row has no live marker", table)
	}
	for _, column := range table.Columns {
		value := row.Value(column)
		if canonical, err := column.Type.Canonical(value); err != nil || !slices.Equal(canonical, value) {
			t.Errorf("%s.%s: %x is not a canonical %s: %v", table, column.Name, value, column.Type, err)
		}
	}
}

func TestUnspecifiedAddressIsNotAdvertised(t *testing.T) {
	for _, c := range []struct{ rpc, local, address, port string }{
		{"127.0.0.4:9042", "127.0.0.9:1234", "127.0.0.4", "9042"},
		{"0.0.0.0:9042", "127.0.0.9:1234", "127.0.0.9", "1234"},
		{"[::]:9042", "[::ffff:127.0.0.9]:1234", "127.0.0.9", "1234"},
		{"0.0.0.0:9042", "0.0.0.0:0", "127.0.0.1", "9042"},
	} {
		node, state := newCluster()
		node.Listen = netip.IPv4Unspecified()
		node.Self = func() gossip.Member { return gossip.Member{RPC: netip.MustParseAddrPort(c.rpc)} }
		table := state.Catalog.Keyspace("system").Table("local")
		got := format(table, Read(node, state, table, nil, netip.MustParseAddrPort(c.local)))
		if strings.Count(got, "_address='"+c.address+"'") != 3 || !strings.Contains(got, "rpc_port="+c.port) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
