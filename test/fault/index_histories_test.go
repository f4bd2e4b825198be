package fault

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sibyldb/sibyl"
	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cql"
)

var staleCount = flag.Int("stale", 10_000, "how many stale entries TestLimitLooksPastStaleEntries makes")

const setK = "UPDATE k.people SET k = %d WHERE p = %d AND c = 0"

// purgeTime is long enough for repair rounds, if they come often, to let tombstones be purged.
const purgeTime = 3 * metadata.ClockSlack

// placeApart returns a value, and a partition whose rows lie on none of the machines that hold its entries.
func (w *world) placeApart() (value, partition int) {
	entries := w.entryHolders(1)
	return 1, w.first(func(p int) bool { return len(except(entries, w.rowHolders(p)...)) == len(entries) })
}

func TestEntriesDoNotDependOnTimestamps(t *testing.T) {
	stage{nodes: 4, factor: 3, timeouts: sibyl.Timeouts{RepairInterval: 30 * time.Second}, schema: indexOnK}.play(t, func(w *world, n []*machine) {
		const set = "UPDATE k.people USING TIMESTAMP %d SET k = %d WHERE p = %d AND c = 0"
		// Of equal timestamps the greater value wins, whichever comes first.
		for p, values := range [][]int{{1, 2}, {4, 3}} {
			n[0].write(cql.All, set, 10, values[0], p)
			n[1].write(cql.All, set, 10, values[1], p)
		}
		n[0].write(cql.All, set, 10, 5, 2)
		n[0].write(cql.All, "DELETE FROM k.people USING TIMESTAMP 20 WHERE p = 2")
		time.Sleep(purgeTime)
		w.sweep()
		n[0].expectStale(0)
		n[0].write(cql.All, set, 5, 5, 2)
		w.sweep()
		n[2].expect(cql.One, "[0 2] [1 4] [2 5]", "SELECT p, k FROM k.people WHERE k IN (1, 2, 3, 4, 5)")
	})
}

func TestStalledWriteOutlivesASweep(t *testing.T) {
	stage{nodes: 2, factor: 1, timeouts: longWrites, schema: indexOnK}.play(t, func(w *world, n []*machine) {
		value, p := w.placeApart()
		writer := w.entryHolders(value)[0]
		finish := w.stall(time.Minute, func() error { return writer.ask(cql.One, setK, value, p).err })
		n[0].expectStale(1)
		w.sweep()
		n[0].expectStale(0)
		finish()
		n[0].expectFound(cql.One, value, p)
	})
}

func TestStalledWriteFollowsItsRange(t *testing.T) {
	stage{datacenters: []string{"east", "east", "west", "west"}, factor: 1, timeouts: longWrites, schema: indexOnK}.play(t, func(w *world, n []*machine) {
		w.run("ALTER KEYSPACE k WITH replication = {'class': 'NetworkTopologyStrategy', 'east': 1}")
		value, p := w.placeApart()
		writer := w.entryHolders(value)[0]
		finish := w.stall(time.Minute, func() error { return writer.ask(cql.One, setK, value, p).err })
		n[0].expectStale(1)
		// The nodes that take over have not raised their floors.
		w.must(writer.call(nil, "compact()"))
		n[0].expectStale(0)
		w.run("ALTER KEYSPACE k WITH replication = {'class': 'NetworkTopologyStrategy', 'west': 1}")
		finish()
		n[2].expectFound(cql.One, value, p)
	})
}

func TestLateRemovalSparesANewEntry(t *testing.T) {
	stage{nodes: 2, factor: 1, schema: indexOnK}.play(t, func(w *world, _ []*machine) {
		value, far := w.placeApart()
		sweeper := w.entryHolders(value)[0]
		near := w.first(func(p int) bool { return w.rowHolders(p)[0] == sweeper })
		for _, p := range []int{near, far} {
			sweeper.write(cql.One, setK, value, p)
			sweeper.write(cql.One, setK, value+1, p)
		}
		// The sweeper has checked its own row, and waits for the other's replica before it removes either entry.
		finish := w.stall(5*time.Second, func() error { return sweeper.call(nil, "compact()") })
		sweeper.write(cql.One, setK, value, near)
		finish()
		sweeper.expectFound(cql.One, value, near)
	})
}

func TestEntryStaysWhileAnyReplicaMatches(t *testing.T) {
	stage{nodes: 3, factor: 3, timeouts: noHints, schema: indexOnK}.play(t, func(w *world, n []*machine) {
		n[0].write(cql.All, setK, 1, 0)
		w.apart(n[:1], func() { n[0].write(cql.One, setK, 2, 0) })
		w.sweep()
		n[0].kill(0)
		n[0].bury()
		n[1].expectFound(cql.Quorum, 1, 0)
	})
}

func TestHintLandsAfterASweep(t *testing.T) {
	stage{nodes: 3, factor: 1, schema: indexOnK}.play(t, func(w *world, n []*machine) {
		value, p := w.placeApart()
		entry, row := w.entryHolders(value)[0], w.rowHolders(p)
		writer := except(n, entry, row[0])
		heal := w.separate(writer, row)
		writer[0].write(cql.Any, setK, value, p)
		entry.expectStale(1)
		w.must(entry.call(nil, "compact()"))
		entry.expectStale(0)
		heal()
		time.Sleep(noticeTime)
		entry.expectFound(cql.One, value, p)
	})
}

func TestReadRepairBringsEntries(t *testing.T) {
	stage{nodes: 4, factor: 3, timeouts: noHints, schema: indexOnK}.play(t, func(w *world, _ []*machine) {
		entries := w.entryHolders(1)
		p := w.first(func(p int) bool {
			rows := w.rowHolders(p)
			return slices.Contains(rows, entries[0]) && len(except(rows, entries...)) > 0
		})
		w.apart(entries[:1], func() { entries[0].write(cql.One, setK, 1, p) })
		w.sweep()
		entries[0].expect(cql.Quorum, "[1]", "SELECT k FROM k.people WHERE p = %d", p)
		entries[0].kill(0)
		entries[0].bury()
		entries[1].expectFound(cql.Quorum, 1, p)
	})
}

func TestTransactionIsRecoveredAfterASweep(t *testing.T) {
	schema := append([]string{"CREATE INDEX ON k.people (x)"}, indexOnK...)
	stage{nodes: 4, factor: 1, schema: schema}.play(t, func(w *world, n []*machine) {
		value, p := w.placeApart()
		entry := w.entryHolders(value)[0]
		others := except(n, entry, w.rowHolders(p)[0])
		// The proposal is accepted, and its commit gets as far as one of its two entries.
		x := w.first(func(x int) bool { return w.entryHolders(x)[0] == others[1] })
		w.separate(others[:1], others[1:])
		if o := others[0].ask(cql.One, "INSERT INTO k.people (p, c, k, x) VALUES (%d, 0, %d, %d) IF NOT EXISTS", p, value, x); o.err == nil {
			w.t.Fatalf("the commit was not interrupted:\n%s", o)
		}
		entry.expectStale(1)
		w.must(entry.call(nil, "compact()"))
		entry.expectStale(0)
		entry.expect(cql.Serial, "[0]", "SELECT c FROM k.people WHERE p = %d", p)
		entry.expectFound(cql.One, value, p)
	})
}

func TestCrashBetweenEntryAndRow(t *testing.T) {
	stage{nodes: 2, factor: 1, schema: indexOnK}.play(t, func(w *world, n []*machine) {
		value, p := w.placeApart()
		writer := w.entryHolders(value)[0]
		heal := w.separate(n[:1], n[1:])
		go writer.ask(cql.One, setK, value, p)
		synctest.Wait()
		writer.kill(0)
		heal()
		writer.restart()
		time.Sleep(noticeTime / 2)
		writer.expect(cql.One, "", "SELECT p FROM k.people WHERE k = %d", value)
		writer.expectStale(1)
		// The look-up has nominated the entry.
		time.Sleep(2 * time.Minute)
		writer.expectStale(0)
		writer.write(cql.One, setK, value, p)
		writer.expectFound(cql.One, value, p)
	})
}

// A write at ONE may reach all of its row's replicas, and yet just one of its entry's.
func TestEntriesOfRowsThatDoNotDifferAreRestored(t *testing.T) {
	for name, restore := range map[string]func(w *world, holder *machine){
		"repair":       func(w *world, _ *machine) { w.must(w.repairEverywhere()) },
		"repair round": func(*world, *machine) { time.Sleep(8 * time.Minute) },
		"loss":         (*world).lose,
	} {
		t.Run(name, func(t *testing.T) {
			timeouts := sibyl.Timeouts{MaxHintWindow: time.Millisecond, RepairInterval: 8 * time.Minute}
			stage{nodes: 4, factor: 2, timeouts: timeouts, schema: indexOnK}.play(t, func(w *world, _ []*machine) {
				value, p := w.placeApart()
				entries := w.entryHolders(value)
				w.apart(entries[1:], func() { entries[0].write(cql.One, setK, value, p) })
				entries[1].expect(cql.One, "", "SELECT p FROM k.people WHERE k = %d", value)
				restore(w, entries[0])
				entries[1].expectFound(cql.One, value, p)
			})
		})
	}
}

func TestOldWriteLandsBehindTheBackfill(t *testing.T) {
	stage{nodes: 2, factor: 1, timeouts: longWrites}.play(t, func(w *world, n []*machine) {
		writer := except(n, w.rowHolders(1)...)[0]
		finish := w.stall(time.Minute, func() error { return writer.ask(cql.One, "UPDATE k.people SET k = 7, w = 7 WHERE p = 1 AND c = 0").err })
		w.run(allDerived...)
		finish()
		writer.expect(cql.One, "[7]", "SELECT k FROM k.people")
		time.Sleep(time.Second)
		w.must(new(people).audit(&user{via: writer}))
	})
}

func TestEntriesThatSeveralCellsKeep(t *testing.T) {
	stage{nodes: 1, factor: 1, schema: []string{
		"CREATE TABLE k.t (p int, q int, c int, s int STATIC, v int, m map<text, int>, PRIMARY KEY ((p, q), c)) WITH gc_grace_seconds = 0",
		"CREATE INDEX ON k.t (c)", "CREATE INDEX ON k.t (m)", "CREATE INDEX ON k.t (s)", "CREATE INDEX ON k.t (q)",
	}}.play(t, func(w *world, n []*machine) {
		w.run(
			"INSERT INTO k.t (p, q, c) VALUES (1, 0, 1)", "UPDATE k.t USING TTL 1 SET v = 1 WHERE p = 1 AND q = 0 AND c = 1",
			"UPDATE k.t SET m = {'a': 2, 'b': 2} WHERE p = 2 AND q = 0 AND c = 0", "DELETE m['b'] FROM k.t WHERE p = 2 AND q = 0 AND c = 0",
			"UPDATE k.t SET s = 3 WHERE p = 3 AND q = 3")
		time.Sleep(2 * time.Minute)
		w.sweep()
		for relation, want := range map[string]string{"c = 1": "[1]", "m CONTAINS 2": "[2]", "s = 3": "[3]", "q = 3": "[3]"} {
			n[0].expect(cql.One, want, "SELECT p FROM k.t WHERE %s", relation)
		}
	})
}

func TestLimitLooksPastStaleEntries(t *testing.T) {
	stage{nodes: 2, factor: 1, schema: indexOnK}.play(t, func(w *world, n []*machine) {
		value, p := w.placeApart()
		n[0].fill(cql.One, p, 0, *staleCount+1, fmt.Sprint("k = ", value))
		n[0].write(cql.One, "DELETE FROM k.people WHERE p = %d AND c < %d", p, *staleCount)
		n[0].expect(cql.One, fmt.Sprint([]int{*staleCount}), "SELECT c FROM k.people WHERE k = %d LIMIT 1", value)
		n[0].expectStale(*staleCount)
	})
}

// A TRUNCATE gives out new storages, which each node works out for itself.
func TestRestartedNodeAgreesOnStorages(t *testing.T) {
	stage{nodes: 2, factor: 1, schema: allDerived}.play(t, func(w *world, n []*machine) {
		n[1].kill(0)
		n[1].restart()
		time.Sleep(noticeTime)
		w.run("TRUNCATE k.people")
		for p := range 16 {
			n[p%2].write(cql.One, "INSERT INTO k.people (p, c, k, w, x) VALUES (%d, %d, %d, 1, 2)", p, p%peopleRows, p)
		}
		time.Sleep(time.Second)
		w.must(new(people).audit(&user{via: n[0]}))
	})
}
