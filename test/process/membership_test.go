package process

import (
	"os"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

func TestJoinAndDecommissionLoseNoSoleCopy(t *testing.T) {
	c := newCluster(t, patient...)
	c.start([]int{1, 2}, seeds(1))
	c.awaitRing([]int{1, 2}, 0)
	// With no retries, and so through a node that stays.
	session := c.dial(2, through)
	createSchema(t, session, "'datacenter1': 1")
	writes := startLoad(t, session, gocql.One)
	c.start([]int{3}, seeds(1))
	writes.awaitProgress()
	c.nodes[1].nodetool("decommission")
	c.nodes[1].awaitExit()
	writes.stop()
	c.awaitRing([]int{2, 3}, 0)
	writes.requireRows(c.dial(3, through), gocql.One)
}

func TestSixNodesFormOneClusterAndKeepIt(t *testing.T) {
	c := newCluster(t, patient...)
	first, moved := []int{1, 2, 3, 4, 5, 6}, []int{11, 12, 13, 14, 15, 16}
	c.start(first, seeds(1, 2, 3))
	c.awaitRing(first, 0)
	session := c.dial(6)
	createSchema(t, session, "'datacenter1': 3")
	writes := startLoad(t, session, gocql.All)
	writes.stop()
	session.Close()

	t.Log("all come back on new addresses")
	for i, number := range first {
		c.nodes[number].stop()
		must(t, os.Rename(c.folder(number), c.folder(moved[i])))
	}
	c.start(moved, seeds(11, 12, 13))
	c.awaitRing(moved, 0)
	writes.requireRows(c.dial(16), gocql.All)

	t.Log("the first seed loses its data, and must replace itself")
	c.nodes[11].stop()
	must(t, os.RemoveAll(c.folder(11)))
	run(t, 1, "start this one with --replace", append([]string{"serve"}, c.flagsOf(11, seeds(11, 12, 13))...)...)
	c.start([]int{11}, seeds(11, 12, 13), "--replace", host(11))
	c.awaitRing(moved, 0)
	writes.requireRows(c.dial(11, through), gocql.One)
}
