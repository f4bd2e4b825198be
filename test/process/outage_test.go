package process

import (
	"fmt"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// awaitHints waits until the node has delivered all its hints.
func (n *node) awaitHints() {
	eventually(n.t, func() error {
		info := n.nodetool("info")
		if !strings.Contains(strings.Join(strings.Fields(info), " "), "Hints : 0 bytes") {
			return fmt.Errorf("hints remain:\n%s", info)
		}
		return nil
	})
}

func TestHintsAloneBringBackAKilledNode(t *testing.T) {
	c := newCluster(t, patient...)
	c.start([]int{1, 2, 3}, seeds(1))
	c.awaitRing([]int{1, 2, 3}, 0)
	session := c.dial(1, through)
	createSchema(t, session, "'datacenter1': 3")

	// The load spans the kill, the time in which the node is thought alive, and the time after.
	writes := startLoad(t, session, gocql.Quorum)
	c.nodes[3].kill()
	c.awaitRing([]int{1, 2}, 1)
	writes.stop()
	c.start([]int{3})
	c.nodes[1].awaitHints()
	c.nodes[1].kill()
	c.nodes[2].kill()
	writes.requireRows(c.dial(3, through), gocql.One)
}

func TestADeadNodeDoesNotStallSchemaChanges(t *testing.T) {
	c := newCluster(t, "--request-timeout", patience.String())
	c.start([]int{1, 2, 3}, seeds(1))
	c.awaitRing([]int{1, 2, 3}, 0)
	session := c.dial(2)
	// The founder leads Raft, so this is the worst node to lose.
	c.nodes[1].kill()
	createSchema(t, c.dial(2, through), "'datacenter1': 3")
	eventually(t, func() error { return session.AwaitSchemaAgreement(t.Context()) })
	must(t, writeAndRead(c.dial(3, through), gocql.Quorum, 0, 0))
}

func TestLocalLevelsOutliveEitherDatacenter(t *testing.T) {
	skipUnlessLong(t)
	c := newCluster(t, patient...)
	east, west, all := []int{1, 2, 3}, []int{4, 5, 6}, []int{1, 2, 3, 4, 5, 6}
	c.start(east, seeds(1), "--dc=east")
	c.start(west, seeds(1), "--dc=west")
	c.awaitRing(all, 0)
	createSchema(t, c.dial(1), "'east': 3, 'west': 3")
	for _, sides := range [][2][]int{{east, west}, {west, east}} {
		live, dead := sides[0], sides[1]
		session := c.dial(live[0], through)
		writes := startLoad(t, session, gocql.LocalQuorum)
		for _, i := range dead {
			c.nodes[i].kill()
		}
		requireLocalSerial(t, session, -live[0], 0)
		c.awaitRing(live, len(dead))
		requireLocalSerial(t, session, -live[0], 1)
		writes.stop()
		err := session.Query(requests[0].statement).Consistency(gocql.EachQuorum).Exec()
		if got, want := describe(err), "Unavailable at EACH_QUORUM: 2 required, 0 alive"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		c.start(dead)
		c.awaitRing(all, 0)
	}
}

func requireLocalSerial(t *testing.T, session *gocql.Session, writer, n int) {
	t.Helper()
	applied, err := session.Query("INSERT INTO k.t (writer, n, v) VALUES (?, ?, 'won') IF NOT EXISTS", writer, n).
		Consistency(gocql.LocalQuorum).SerialConsistency(gocql.LocalSerial).MapScanCAS(map[string]any{})
	must(t, err)
	var value string
	must(t, session.Query("SELECT v FROM k.t WHERE writer = ? AND n = ?", writer, n).Consistency(gocql.LocalSerial).Scan(&value))
	if !applied || value != "won" {
		t.Errorf("a conditional insert gave %v, and left %q", applied, value)
	}
}

func TestRollingRestartFailsNoRequest(t *testing.T) {
	c := newCluster(t, patient...)
	all := []int{1, 2, 3}
	c.start(all, seeds(1))
	c.awaitRing(all, 0)
	options := []func(*gocql.ClusterConfig){retrying}
	if !*long {
		// Left alone, gocql waits ten seconds before it uses a node of version 5.0 that has come up.
		options = append(options, func(config *gocql.ClusterConfig) { config.ReconnectInterval = pollInterval })
	}
	session := c.dial(1, options...)
	createSchema(t, session, "'datacenter1': 3")
	writes := startLoad(t, session, gocql.Quorum)
	for _, i := range all {
		c.nodes[i].stop()
		writes.awaitProgress()
		c.start([]int{i})
		awaitDriver(t, session, i)
	}
	writes.stop()
	writes.requireRows(session, gocql.Quorum)
}

// awaitDriver waits until a driver sends requests to a node.
func awaitDriver(t *testing.T, session *gocql.Session, i int) {
	t.Helper()
	eventually(t, func() error {
		for range loaders {
			iter := session.Query("SELECT key FROM system.local").Iter()
			if iter.Close() == nil && iter.Host().ConnectAddress().String() == host(i) {
				return nil
			}
		}
		return fmt.Errorf("the driver does not use node %d", i)
	})
}
