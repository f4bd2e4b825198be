package fault

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sibyldb/sibyl"
	"github.com/sibyldb/sibyl/internal/cql"
)

const readByK = "SELECT k, v FROM k.by_k"

func TestPurgedCellStaysDeletedWhenItsKeyReturns(t *testing.T) {
	stage{nodes: 4, factor: 3, timeouts: sibyl.Timeouts{RepairInterval: 30 * time.Second}, schema: allDerived}.play(t, func(w *world, n []*machine) {
		// The second view keeps its retractions for longer than the base keeps its tombstones.
		w.run(createView("slow", "*", "k IS NOT NULL AND", "k, c, p"), "ALTER MATERIALIZED VIEW k.slow WITH gc_grace_seconds = 86400")
		for _, text := range []string{"UPDATE k.people SET k = 1, v = 9", "UPDATE k.people SET k = 2", "DELETE v FROM k.people"} {
			n[0].write(cql.All, "%s WHERE p = 0 AND c = 0", text)
		}
		time.Sleep(purgeTime)
		w.sweep()
		n[0].write(cql.All, setK, 1, 0)
		time.Sleep(time.Second)
		n[1].expect(cql.All, "[1 0]", readByK)
		n[1].expect(cql.All, "[1 0]", "SELECT k, v FROM k.slow")
	})
}

func TestReplicasSeeChangesInOppositeOrders(t *testing.T) {
	const insert, row = "INSERT INTO k.people (p, c, k, w, v) VALUES (0, 0, 1, 1, 1) USING TIMESTAMP ", " WHERE p = 0 AND c = 0"
	for name, history := range map[string]struct{ before, one, other, want string }{
		"partition delete and older insert": {insert + "0", "DELETE FROM k.people USING TIMESTAMP 3 WHERE p = 0", insert + "2", ""},
		"range delete and newer key":        {insert + "1", "DELETE FROM k.people USING TIMESTAMP 2 WHERE p = 0 AND c < 5", "UPDATE k.people USING TIMESTAMP 3 SET k = 2" + row, "[2 0]"},
		"key and value":                     {insert + "1", "UPDATE k.people USING TIMESTAMP 2 SET k = 2" + row, "UPDATE k.people USING TIMESTAMP 3 SET v = 2" + row, "[2 2]"},
		"two keys":                          {insert + "1", "UPDATE k.people USING TIMESTAMP 2 SET k = 3" + row, "UPDATE k.people USING TIMESTAMP 3 SET k = 2" + row, "[2 1]"},
	} {
		t.Run(name, func(t *testing.T) {
			stage{nodes: 3, factor: 3, timeouts: noHints, schema: allDerived}.play(t, func(w *world, n []*machine) {
				n[0].write(cql.All, "%s", history.before)
				w.apart(n[:1], func() {
					n[0].write(cql.One, "%s", history.one)
					n[1].write(cql.Quorum, "%s", history.other)
				})
				w.must(n[2].ask(cql.All, "SELECT * FROM k.people").err)
				time.Sleep(time.Second)
				for _, m := range n {
					m.expect(cql.One, history.want, readByK)
				}
				w.must(n[0].checkViews(cql.One))
			})
		})
	}
}

func TestLostReplicaLeavesNoGhost(t *testing.T) {
	stage{nodes: 4, factor: 3, timeouts: noHints, schema: earlyDerived[:1]}.play(t, func(w *world, _ []*machine) {
		w.run(createView("by_k", "*", "k IS NOT NULL AND", "k, p, c"))
		rows := w.rowHolders(0)
		rows[0].write(cql.All, setK, 1, 0)
		w.apart(rows[:1], func() { rows[0].write(cql.One, setK, 2, 0) })
		rows[1].expect(cql.Quorum, "[2 0]", readByK)
		w.lose(rows[0])
		rows[1].expect(cql.Quorum, "[1]", "SELECT k FROM k.people")
		rows[1].expect(cql.Quorum, "[1 0]", readByK)
	})
}

func TestViewFollowsWithoutAMajority(t *testing.T) {
	stage{nodes: 2, factor: 2, timeouts: noHints, schema: allDerived}.play(t, func(w *world, n []*machine) {
		w.apart(n[:1], func() {
			n[0].write(cql.One, setK, 1, 0)
			time.Sleep(time.Second)
			n[0].expect(cql.One, "[1 0]", readByK)
		})
		n[1].expect(cql.One, "[1 0]", readByK)
	})
}

func TestSlowClockPurgesNoRetractionEarly(t *testing.T) {
	stage{nodes: 5, factor: 3, timeouts: noHints, schema: allDerived}.play(t, func(w *world, n []*machine) {
		rows := w.rowHolders(0)
		others := except(n, rows...)
		k := w.first(func(k int) bool { return slices.Contains(w.replicas("by_k", k), others[0]) })
		skew := func(by time.Duration) {
			for _, m := range rows {
				m.skew.Store(int64(by))
			}
		}
		others[1].write(cql.All, setK, k, 0)
		time.Sleep(time.Second)
		w.apart(others[:1], func() {
			skew(-time.Hour)
			others[1].write(cql.All, "DELETE FROM k.people WHERE p = 0")
			skew(0)
			time.Sleep(time.Second)
		})
		others[0].expect(cql.One, fmt.Sprint([]int{k, 0}), readByK)
		others[0].expect(cql.All, "", readByK)
	})
}

func TestWideDeletionReachesViewsAfterACrash(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			stage{nodes: nodes, factor: 1, schema: allDerived}.play(t, func(w *world, _ []*machine) {
				const rows, kept = 4000, 10
				holder := w.rowHolders(0)[0]
				holder.fill(cql.One, 0, 0, rows, "k = 1, w = 1")
				time.Sleep(time.Second)
				holder.expect(cql.One, fmt.Sprint([]int{rows}), "SELECT count(*) FROM k.by_k")
				// The first sync is of the deletion, and each further one of a few hundred rows.
				go func() {
					synctest.Wait()
					holder.ask(cql.One, "DELETE FROM k.people WHERE p = 0")
				}()
				holder.kill(4)
				holder.restart()
				time.Sleep(noticeTime)
				holder.fill(cql.One, 0, 0, kept, "k = 2")
				time.Sleep(time.Second)
				holder.expect(cql.One, fmt.Sprint([]int{kept}), "SELECT count(*) FROM k.people")
				w.must(holder.checkViews(cql.One))
			})
		})
	}
}

func TestRepeatedDeletionIsNotScannedAgain(t *testing.T) {
	stage{nodes: 1, factor: 1, schema: earlyDerived}.play(t, func(w *world, n []*machine) {
		for p, rows := range []string{"", " AND c > 0"} {
			n[0].fill(cql.One, p, 1, 2000, "k = 1")
			deletion := fmt.Sprintf("DELETE FROM k.people USING TIMESTAMP %d WHERE p = %d%s", time.Now().Add(time.Hour).UnixMicro(), p, rows)
			first, again := n[0].countSyncs(func() { w.run(deletion) }), n[0].countSyncs(func() { w.run(deletion) })
			if n[0].expect(cql.One, "", readByK); 2*again > first {
				w.t.Errorf("%s took %d syncs, and %d when it came again", deletion, first, again)
			}
		}
	})
}
