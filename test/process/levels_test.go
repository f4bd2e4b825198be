package process

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

var (
	cassandra = flag.String("cassandra", "", "record the outcomes of the levels from the Cassandra node at this `address:port`, one of three")
	down      = flag.Int("down", 0, "the `number` of Cassandra's nodes that are down; record with 0 first")
)

var (
	levels = []gocql.Consistency{
		gocql.Any, gocql.One, gocql.Two, gocql.Three, gocql.LocalOne, gocql.Quorum,
		gocql.LocalQuorum, gocql.EachQuorum, gocql.All, gocql.Serial, gocql.LocalSerial,
	}
	// Each is tried at every level.
	requests = []struct {
		name, statement string
		serial          gocql.Consistency
	}{
		{"write", "INSERT INTO k.t (writer, n, v) VALUES (0, 0, 'v')", gocql.Serial},
		{"read", "SELECT v FROM k.t WHERE writer = 0 AND n = 0", gocql.Serial},
		{"scan", "SELECT v FROM k.t", gocql.Serial},
		{"counter", "UPDATE k.counts SET n = n + 1 WHERE id = 0", gocql.Serial},
		{"if", "UPDATE k.t SET v = 'v' WHERE writer = 0 AND n = 0 IF EXISTS", gocql.Serial},
		{"if-local", "UPDATE k.t SET v = 'v' WHERE writer = 0 AND n = 0 IF EXISTS", gocql.LocalSerial},
		{"if-unmet", "UPDATE k.t SET v = 'v' WHERE writer = 9 AND n = 9 IF EXISTS", gocql.Serial},
		{"logged", "BEGIN BATCH " + twoInserts + " APPLY BATCH", gocql.Serial},
		{"unlogged", "BEGIN UNLOGGED BATCH " + twoInserts + " APPLY BATCH", gocql.Serial},
	}
)

const twoInserts = "INSERT INTO k.t (writer, n) VALUES (1, 1); INSERT INTO k.t (writer, n) VALUES (2, 2);"

func describe(err error) string {
	if unavailable, ok := errors.AsType[*gocql.RequestErrUnavailable](err); ok {
		return fmt.Sprintf("Unavailable at %v: %d required, %d alive", unavailable.Consistency, unavailable.Required, unavailable.Alive)
	}
	if timeout, ok := errors.AsType[*gocql.RequestErrWriteTimeout](err); ok {
		return fmt.Sprintf("WriteTimeout: %d required", timeout.BlockFor)
	}
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok && refusal.Code() == gocql.ErrCodeInvalid {
		return "Invalid"
	}
	if err != nil {
		return fmt.Sprintf("%T: %v", err, err)
	}
	return "ok"
}

// outcomes waits until the coordinator knows how many nodes are down, and returns a line for each request at each level.
func outcomes(t *testing.T, session *gocql.Session, down int) string {
	t.Helper()
	if down == 0 {
		createSchema(t, session, "'datacenter1': 3")
		execute(t, session, "CREATE TABLE IF NOT EXISTS k.counts (id int PRIMARY KEY, n counter)")
	}
	eventually(t, func() error {
		err := session.Query(requests[0].statement).Consistency(gocql.All).Exec()
		if unavailable, ok := errors.AsType[*gocql.RequestErrUnavailable](err); ok && unavailable.Alive == 3-down || err == nil && down == 0 {
			return nil
		}
		return fmt.Errorf("with %d down, a write at ALL gave %s", down, describe(err))
	})
	var table strings.Builder
	for _, request := range requests {
		for _, level := range levels {
			err := session.Query(request.statement).Consistency(level).SerialConsistency(request.serial).Exec()
			fmt.Fprintf(&table, "%-9s %-13v %s\n", request.name, level, describe(err))
		}
	}
	return table.String()
}

func outcomesFile(down int) string { return fmt.Sprintf("testdata/levels-%d-down", down) }

// ours turns one of Cassandra's outcomes into Sibyl's. They differ on purpose in three ways.
func ours(line string) string {
	fields := strings.Fields(line)
	switch {
	case strings.Contains(line, "WriteTimeout"):
		// Cassandra applies a conditional write whose commit level it cannot meet, and then times out.
		return strings.Replace(line, "WriteTimeout", "Unavailable at "+fields[1], 1) + ", 2 alive"
	case strings.Contains(line, "Unavailable at EACH_QUORUM"):
		// Cassandra leaves out the live replica.
		return strings.Replace(line, "0 alive", "1 alive", 1)
	case strings.HasPrefix(line, "logged"):
		// At ANY alone, Cassandra counts the coordinator among the nodes that could keep the batch.
		return strings.Replace(line, "1 alive", "0 alive", 1)
	}
	return line
}

func TestLevelsSucceedAndFailAsOnCassandra(t *testing.T) {
	if *cassandra != "" {
		contact, err := netip.ParseAddrPort(*cassandra)
		must(t, err)
		must(t, os.WriteFile(outcomesFile(*down), []byte(outcomes(t, dial(t, contact, through), *down)), 0o600))
		return
	}
	c := newCluster(t, patient...)
	c.start([]int{1, 2, 3}, seeds(1))
	c.awaitRing([]int{1, 2, 3}, 0)
	session := c.dial(1, through)
	for down := range 3 {
		if down > 0 {
			c.nodes[4-down].kill()
		}
		want, err := os.ReadFile(outcomesFile(down))
		must(t, err)
		got := strings.Split(outcomes(t, session, down), "\n")
		for i, line := range strings.Split(string(want), "\n") {
			if line = ours(line); got[i] != line {
				t.Errorf("with %d down:\n got %s\nwant %s", down, got[i], line)
			}
		}
	}
}
