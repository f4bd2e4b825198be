package evidence

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestTableKeepsTheWorstOfEachKind(t *testing.T) {
	var table Table
	table.AddPartition(Partition{Key: "deleted", Bytes: 1, Tombstones: 9})
	for i := range 100 {
		table.AddPartition(Partition{Key: strconv.Itoa(i), Bytes: int64(i + 2)})
	}
	table.AddPartition(Partition{Key: "97", Bytes: 500})
	var keys []string
	for _, partition := range table.Partitions {
		keys = append(keys, partition.Key)
	}
	if want := []string{"97", "99", "98", "96", "95", "deleted"}; !slices.Equal(keys, want) {
		t.Errorf("got %v, want %v", keys, want)
	}
}

func TestRedact(t *testing.T) {
	at := Origin{File: "diag/db-east_artifacts_1/nodes/10.0.0.12/ip-10-0-0-1/192.168.7.7.log"}
	table := &Table{
		Stats:      []*Stats{{Origin: at, Node: "10.0.0.12"}},
		Partitions: []Partition{{Origin: at, Key: "ada@example.com"}, {Origin: at}},
	}
	e := Evidence{
		Nodes:         []Node{{Origin: at, Address: "10.0.0.1"}, {Origin: at, Address: "10.0.0.12"}, {Address: "fd00::7"}},
		Hosts:         []string{"db-east"},
		Tables:        map[TableName]*Table{{"shop", "carts"}: table},
		Batches:       []Batch{{Origin: at}},
		SearchIndexes: []SearchIndex{{Origin: at}},
	}
	hide := e.Redact()
	all := fmt.Sprint(e, *table, *table.Stats[0])
	for _, secret := range []string{"10.0", "10-0", "192.168", "db-east", "fd00", "ada"} {
		if strings.Contains(all, secret) {
			t.Errorf("%s is left in %s", secret, all)
		}
	}
	got := []string{table.Stats[0].Node, table.Stats[0].File, table.Partitions[0].Key, table.Partitions[1].Key, hide("fd00::7/V1_2_3_4__a.cql")}
	want := []string{"node-2", "diag/node-4_artifacts_1/nodes/node-2/ip-node-1/host.log", "key-1", "", "node-3/V1_2_3_4__a.cql"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
