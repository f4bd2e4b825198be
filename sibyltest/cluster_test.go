package sibyltest_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl"
	"github.com/sibyldb/sibyl/sibyltest"
)

const replicated = `CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3};
	CREATE TABLE k.t (id int PRIMARY KEY, v int); INSERT INTO k.t (id, v) VALUES (0, 0)`

func dial(t *testing.T, config *gocql.ClusterConfig) client {
	t.Helper()
	session, err := config.CreateSession()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)
	return client{t, session}
}

// only connects to one node, and to no other.
func only(t *testing.T, node *sibyltest.Node, level gocql.Consistency) client {
	t.Helper()
	config := gocql.NewCluster(node.Addr())
	config.DisableInitialHostLookup, config.HostFilter, config.Consistency = true, gocql.WhiteListHostFilter(node.Host()), level
	return dial(t, config)
}

func TestDriversDiscoverParallelClusters(t *testing.T) {
	for id := range 2 {
		t.Run(fmt.Sprint(id), func(t *testing.T) {
			t.Parallel()
			cluster := sibyltest.StartCluster(t, 3, sibyltest.WithCQL(replicated))
			c := dial(t, gocql.NewCluster(cluster.Addrs()[id]))
			var found []string
			for _, host := range c.session.GetHosts() {
				found = append(found, host.ConnectAddressAndPort())
			}
			if want := slices.Sorted(slices.Values(cluster.Addrs())); !slices.Equal(slices.Sorted(slices.Values(found)), want) {
				t.Errorf("gocql found %v, want %v", found, want)
			}
			c.exec("INSERT INTO k.t (id) VALUES (?) USING TTL 60", 1+id)
			c.expect("SELECT count(*) FROM k.t", 2)
			cluster.Advance(time.Hour)
			if present := time.Now(); cluster.Now().Sub(present) < time.Hour {
				t.Errorf("at %s the cluster's clock says %s", present, cluster.Now())
			}
			for _, node := range cluster.Nodes() {
				only(t, node, gocql.All).expect("SELECT count(*) FROM k.t", 1)
			}
		})
	}
}

func TestScriptsCanNameEveryDatacenter(t *testing.T) {
	t.Parallel()
	cluster := sibyltest.StartCluster(t, 3, sibyltest.WithDatacenters("east", "west"), sibyltest.WithRacks("a", "a", "b"), sibyltest.WithCQL(
		`CREATE KEYSPACE k WITH replication = {'class': 'NetworkTopologyStrategy', 'east': 2, 'west': 1}; CREATE TABLE k.t (id int PRIMARY KEY)`))
	c := dial(t, gocql.NewCluster(cluster.Addrs()...))
	places := map[string]string{}
	for _, host := range c.session.GetHosts() {
		places[host.ConnectAddressAndPort()] = host.DataCenter() + "/" + host.Rack()
	}
	for i, want := range []string{"east/a", "west/a", "east/b"} {
		if got := places[cluster.Node(i).Addr()]; got != want {
			t.Errorf("node %d is in %q, want %s", i, got, want)
		}
	}
	only(t, cluster.Node(1), gocql.EachQuorum).exec("INSERT INTO k.t (id) VALUES (1)")
	only(t, cluster.Node(1), gocql.LocalOne).expect("SELECT count(*) FROM k.t", 1)
}

func TestNodesStopRestartAndJoin(t *testing.T) {
	t.Parallel()
	cluster := sibyltest.StartCluster(t, 2, sibyltest.WithCQL(replicated))
	added := cluster.AddNode()
	addr := added.Addr()
	added.Stop()
	only(t, cluster.Node(0), gocql.Quorum).exec("INSERT INTO k.t (id) VALUES (1)")
	if err := only(t, cluster.Node(0), gocql.All).session.Query("SELECT * FROM k.t").Exec(); err == nil {
		t.Error("a read at ALL succeeded with a node stopped")
	}
	cluster.Node(0).Stop()
	cluster.Node(1).Stop()
	if added.Restart(); added.Addr() != addr {
		t.Errorf("the node moved from %s to %s", addr, added.Addr())
	}
	only(t, added, gocql.One).expect("SELECT count(*) FROM k.t", 1)
	cluster.Node(1).Restart()
	only(t, added, gocql.Quorum).expect("SELECT count(*) FROM k.t", 2)
}

func TestCutAndHeal(t *testing.T) {
	t.Parallel()
	cluster := sibyltest.StartCluster(t, 3, sibyltest.WithCQL(replicated), func(c *sibyl.Config) { c.ReadTimeout = 200 * time.Millisecond })
	const query = "SELECT v FROM k.t WHERE id = 0"
	island := cluster.Node(2)
	alone, quorum := only(t, island, gocql.One), only(t, island, gocql.Quorum)
	island.Cut()
	only(t, cluster.Node(0), gocql.Quorum).exec("UPDATE k.t SET v = 1 WHERE id = 0")
	alone.expect(query, 0)
	if quorum.session.Query(query).Exec() == nil {
		t.Error("a node that is cut off reached a quorum")
	}
	island.Heal()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for v := 0; v != 1; {
		if err := quorum.session.Query(query).ScanContext(ctx, &v); ctx.Err() != nil {
			t.Fatalf("the node never healed: %v", err)
		}
	}
}
