//go:build unix

package process

import (
	"syscall"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

func TestQuorumGoesOnPastAFrozenNode(t *testing.T) {
	skipUnlessLong(t)
	c := newCluster(t, patient...)
	all := []int{1, 2, 3}
	c.start(all, seeds(1))
	c.awaitRing(all, 0)
	session := c.dial(1, through)
	createSchema(t, session, "'datacenter1': 3")
	writes := startLoad(t, session, gocql.Quorum)
	must(t, c.nodes[3].cmd.Process.Signal(syscall.SIGSTOP))
	c.awaitRing([]int{1, 2}, 1)
	must(t, c.nodes[3].cmd.Process.Signal(syscall.SIGCONT))
	c.awaitRing(all, 0)
	writes.stop()
	writes.requireRows(session, gocql.Quorum)
}
