package process

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// Few rows and values make for contention.
const (
	contendedPartitions = 40
	contendedRows       = 5
	contendedValues     = 50
)

// contend changes random rows through one node until ctx ends, and counts the changes that were acknowledged.
func contend(ctx context.Context, session *gocql.Session, random *rand.Rand, acknowledged *atomic.Int64) {
	for ctx.Err() == nil {
		p, c, value := random.IntN(contendedPartitions), random.IntN(contendedRows), random.IntN(contendedValues)
		var query *gocql.Query
		switch n := random.IntN(40); {
		case n == 0:
			query = session.Query("DELETE FROM k.people WHERE p = ?", p)
		case n == 1:
			query = session.Query("DELETE FROM k.people WHERE p = ? AND c >= ?", p, c)
		case n < 5:
			query = session.Query("DELETE FROM k.people WHERE p = ? AND c = ?", p, c)
		case n < 7:
			query = session.Query("DELETE k FROM k.people WHERE p = ? AND c = ?", p, c)
		case n < 15:
			query = session.Query("UPDATE k.people SET v = ? WHERE p = ? AND c = ?", value, p, c)
		default:
			query = session.Query("UPDATE k.people SET k = ? WHERE p = ? AND c = ?", value, p, c)
		}
		level := []gocql.Consistency{gocql.One, gocql.Quorum}[random.IntN(2)]
		if query.Consistency(level).ExecContext(ctx) != nil {
			// Its node is probably gone.
			return
		}
		acknowledged.Add(1)
	}
}

// contendUntilKilled kills some nodes in the middle of a load through all of them.
func (c *cluster) contendUntilKilled(random *rand.Rand, victims []int) int64 {
	ctx, cancel := context.WithCancel(c.t.Context())
	var acknowledged atomic.Int64
	var group sync.WaitGroup
	for i := range c.nodes {
		session := c.dial(i, through)
		defer session.Close()
		for range loaders {
			random := rand.New(rand.NewPCG(random.Uint64(), 0))
			group.Go(func() { contend(ctx, session, random, &acknowledged) })
		}
	}
	defer group.Wait()
	defer cancel()
	eventually(c.t, func() error {
		if count := acknowledged.Load(); count < 5*stride {
			return fmt.Errorf("the load is stuck at %d writes", count)
		}
		return nil
	})
	for _, i := range victims {
		c.nodes[i].kill()
	}
	return acknowledged.Load()
}

// rowsOf returns, sorted, the rows of some queries for k, p, c and v. A null is -1.
func rowsOf(t *testing.T, session *gocql.Session, sources ...string) (rows [][4]int) {
	for _, source := range sources {
		iter := session.Query("SELECT k, p, c, v FROM k." + source).Consistency(gocql.One).Iter()
		for values := [4]*int{}; iter.Scan(&values[0], &values[1], &values[2], &values[3]); {
			row := [4]int{-1, -1, -1, -1}
			for i, value := range values {
				if value != nil {
					row[i] = *value
				}
			}
			rows = append(rows, row)
		}
		must(t, iter.Close())
	}
	slices.SortFunc(rows, func(a, b [4]int) int { return slices.Compare(a[:], b[:]) })
	return rows
}

func TestIndexAndViewOutliveKills(t *testing.T) {
	c := newCluster(t, patient...)
	all := []int{1, 2, 3}
	c.start(all, seeds(1))
	c.awaitRing(all, 0)
	// With two copies, most entries and rows of the view lie on other nodes than their base rows.
	session := c.dial(1, through)
	createSchema(t, session, "'datacenter1': 2")
	execute(t, session, "CREATE TABLE k.people (p int, c int, k int, v int, PRIMARY KEY (p, c))", "CREATE INDEX by_index ON k.people (k)",
		"CREATE MATERIALIZED VIEW k.by_view AS SELECT * FROM k.people WHERE k IS NOT NULL AND p IS NOT NULL AND c IS NOT NULL PRIMARY KEY (k, p, c)")
	session.Close()

	random := rand.New(rand.NewPCG(1, 0))
	var writes int64
	for round := range *rounds {
		victims := []int{all[random.IntN(len(all))]}
		if round%3 == 1 {
			victims = all
		}
		writes += c.contendUntilKilled(random, victims)
		c.start(victims)
		c.awaitRing(all, 0)
	}
	// A hint that landed later could change the table between two reads.
	for _, i := range all {
		c.nodes[i].awaitHints()
	}
	for _, i := range all {
		c.nodes[i].nodetool("repair", "k", "people")
	}

	// These reads are at ONE, and come before verify, so that none mends what it finds.
	lookUps := make([]string, contendedValues)
	for value := range lookUps {
		lookUps[value] = fmt.Sprint("people WHERE k = ", value)
	}
	var want [][4]int
	for _, i := range all {
		session := c.dial(i, through)
		want = slices.DeleteFunc(rowsOf(t, session, "people"), func(row [4]int) bool { return row[0] < 0 })
		for name, got := range map[string][][4]int{"index": rowsOf(t, session, lookUps...), "view": rowsOf(t, session, "by_view")} {
			if len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("through node %d, the %s has\n%v\nand its table\n%v", i, name, got, want)
			}
		}
	}
	// It fails if anything is missing, or a ghost.
	verdict := c.nodes[1].nodetool("verify", "k")
	for _, line := range []string{"k.by_index global index %d 0 ", "k.by_view view %d 0 0 0"} {
		if line = fmt.Sprintf(line, len(want)); !strings.Contains(strings.Join(strings.Fields(verdict), " "), line) {
			t.Errorf("verify should say %q", line)
		}
	}
	t.Logf("after %d writes and %d rounds of kills:\n%s", writes, *rounds, verdict)
}
