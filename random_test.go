package sibyl

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

var seeds = flag.Uint64("seeds", 4, "the `number` of seeds for the random tests")

const (
	// Keys, values and timestamps are each drawn from this many, so that they often collide.
	choices     = 4
	randomSteps = 500
)

// randomRun sends random statements to a node, and tells a model of each.
type randomRun struct {
	*testNode
	model
	rng     *rand.Rand
	now     atomic.Int64
	history []string
	// floor is the lowest timestamp to write with. A compaction may purge tombstones, so it then rises above them.
	floor int
}

func TestRandomStatementsMatchAModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := &randomRun{rng: rand.New(rand.NewPCG(seed, 0)), model: model{writes: map[place][]write{}}, floor: 1}
			r.now.Store(1_800_000_000)
			config := onDisk(vfs.NewMem(), createKeyspace+modelTable)
			config.Now = func() time.Time { return time.Unix(r.now.Load(), 0) }
			r.testNode = startNode(t, config)
			defer func() {
				if r.stop(); t.Failed() {
					t.Logf("history of seed %d:\n%s", seed, strings.Join(r.history, ";\n"))
				}
			}()
			for range randomSteps {
				r.step(config)
			}
		})
	}
}

func (r *randomRun) step(config setup) {
	switch n := r.rng.IntN(100); {
	case n < 45:
		r.run(r.randomWrite())
	case n < 57:
		r.run(r.randomDelete())
	case n < 90:
		r.checkRead()
	case n < 93:
		r.floor++
	case n < 95:
		r.history = append(r.history, fmt.Sprint("-- the time is ", r.now.Add(r.rng.Int64N(5))))
	case n < 97:
		r.run("CALL flush()")
	case n < 99:
		r.run("CALL compact()")
		r.floor += choices + 1
	default:
		r.history = append(r.history, "-- restart")
		r.stop()
		r.testNode = startNode(r.t, config)
	}
}

func (r *randomRun) run(statement string) {
	r.history = append(r.history, statement)
	r.exec(statement)
}

func (r *randomRun) pick() int { return r.rng.IntN(choices) }

func (r *randomRun) pickRow() rowID { return rowID{r.pick(), r.pick(), r.pick()} }

func (id rowID) where() string {
	return fmt.Sprintf("WHERE p = %d AND a = %d AND b = %d", id.p, id.a, id.b)
}

func (r *randomRun) deleteColumn(timestamp int, id rowID, column string) {
	r.deletions = append(r.deletions, deletion{timestamp, func(at place) bool { return at.rowID == id && at.column == column }})
}

func (r *randomRun) deletePlace(timestamp int, only place) {
	r.deletions = append(r.deletions, deletion{timestamp, func(at place) bool { return at == only }})
}

func (r *randomRun) randomWrite() string {
	id, element, ttl := r.pickRow(), r.pick(), r.rng.IntN(2)*r.rng.IntN(12)
	w := write{timestamp: r.floor + r.pick(), ttl: ttl, value: r.pick()}
	if ttl > 0 {
		w.expires = r.now.Load() + int64(ttl)
	}
	put := func(at place) { r.writes[at] = append(r.writes[at], w) }
	using := fmt.Sprintf("USING TIMESTAMP %d AND TTL %d", w.timestamp, ttl)
	update := func(format string, args ...any) string {
		return fmt.Sprintf("UPDATE k.t %s SET %s %s", using, fmt.Sprintf(format, args...), id.where())
	}
	switch r.rng.IntN(9) {
	case 0:
		put(place{rowID: id})
		return fmt.Sprintf("INSERT INTO k.t (p, a, b) VALUES (%d, %d, %d) %s", id.p, id.a, id.b, using)
	case 1:
		// Replacing a collection deletes what is older than the write.
		r.deleteColumn(w.timestamp-1, id, "tags")
		put(place{rowID: id})
		put(place{id, "v", 0})
		put(place{id, "tags", element})
		return fmt.Sprintf("INSERT INTO k.t (p, a, b, v, tags) VALUES (%d, %d, %d, %d, {%d}) %s", id.p, id.a, id.b, w.value, element, using)
	case 2:
		put(place{rowID{id.p, static, static}, "s", 0})
		return fmt.Sprintf("UPDATE k.t %s SET s = %d WHERE p = %d", using, w.value, id.p)
	case 3:
		put(place{id, "tags", element})
		return update("tags = tags + {%d}", element)
	case 4:
		r.deletePlace(w.timestamp, place{id, "tags", element})
		return update("tags = tags - {%d}", element)
	case 5:
		put(place{id, "m", element})
		return update("m[%d] = %d", element, w.value)
	case 6:
		put(place{id, "l", len(r.history)})
		return update("l = l + [%d]", w.value)
	}
	put(place{id, "v", 0})
	return update("v = %d", w.value)
}

func (r *randomRun) randomDelete() string {
	id, timestamp := r.pickRow(), r.floor+r.pick()
	what, where := "", id.where()
	switch r.rng.IntN(8) {
	case 0:
		where = fmt.Sprint("WHERE p = ", id.p)
		r.deletions = append(r.deletions, deletion{timestamp, func(at place) bool { return at.p == id.p }})
	case 1:
		r.deletions = append(r.deletions, deletion{timestamp, func(at place) bool { return at.rowID == id }})
	case 2:
		what, where = "s", fmt.Sprint("WHERE p = ", id.p)
		r.deleteColumn(timestamp, rowID{id.p, static, static}, what)
	case 3:
		what = []string{"v", "tags", "m", "l"}[r.rng.IntN(4)]
		r.deleteColumn(timestamp, id, what)
	case 4:
		element := r.pick()
		what = fmt.Sprintf("m[%d]", element)
		r.deletePlace(timestamp, place{id, "m", element})
	default:
		text, holds := r.randomSlice()
		where = fmt.Sprintf("WHERE p = %d AND %s", id.p, text)
		r.deletions = append(r.deletions, deletion{timestamp, func(at place) bool { return at.p == id.p && at.a != static && holds(at.a, at.b) }})
	}
	return fmt.Sprintf("DELETE %s FROM k.t USING TIMESTAMP %d %s", what, timestamp, where)
}

// randomSlice returns a restriction of the clustering columns, and its meaning.
func (r *randomRun) randomSlice() (string, func(a, b int) bool) {
	x, y, z := r.pick(), r.pick(), r.pick()
	operator := []string{"<", "<=", ">", ">="}[r.rng.IntN(4)]
	holds := func(left, right int) bool {
		return left < right && operator[0] == '<' || left > right && operator[0] == '>' || left == right && len(operator) == 2
	}
	switch r.rng.IntN(6) {
	case 0:
		return fmt.Sprint("a = ", x), func(a, _ int) bool { return a == x }
	case 1:
		return fmt.Sprintf("a %s %d", operator, x), func(a, _ int) bool { return holds(a, x) }
	case 2:
		return fmt.Sprintf("a > %d AND a <= %d", x, y), func(a, _ int) bool { return x < a && a <= y }
	case 3:
		return fmt.Sprintf("a IN (%d, %d) AND b %s %d", x, y, operator, z), func(a, b int) bool { return (a == x || a == y) && holds(b, z) }
	case 4:
		return fmt.Sprintf("a = %d AND b IN (%d, %d)", x, y, z), func(a, b int) bool { return a == x && (b == y || b == z) }
	}
	return fmt.Sprintf("(a, b) %s (%d, %d)", operator, x, y), func(a, b int) bool { return holds(a*choices+b, x*choices+y) }
}

// randomRead returns the clauses of a SELECT, and its rows in order of p.
func (r *randomRun) randomRead() (clauses string, rows []modelRow) {
	if r.rng.IntN(5) == 0 {
		for p := range choices {
			rows = append(rows, r.partition(p, r.now.Load())...)
		}
		return "", rows
	}
	p := r.pick()
	clauses, rows = fmt.Sprint("WHERE p = ", p), r.partition(p, r.now.Load())
	if r.rng.IntN(3) > 0 {
		text, holds := r.randomSlice()
		clauses += " AND " + text
		rows = slices.DeleteFunc(rows, func(row modelRow) bool { return row.A == nil || !holds(*row.A, *row.B) })
	}
	if r.rng.IntN(2) == 0 {
		clauses += " ORDER BY a ASC, b DESC"
		slices.Reverse(rows)
	}
	if limit := 1 + r.rng.IntN(20); limit < 6 {
		clauses, rows = fmt.Sprint(clauses, " LIMIT ", limit), rows[:min(limit, len(rows))]
	}
	return clauses, rows
}

func (r *randomRun) checkRead() {
	clauses, want := r.randomRead()
	statement, pageSize := "SELECT JSON p, a, b, s, v, ttl(v) AS ttl, tags, m, l FROM k.t "+clauses, 1+r.rng.IntN(8)
	r.history = append(r.history, fmt.Sprintf("%s /* in pages of %d */", statement, pageSize))
	var got []modelRow
	for _, text := range column[string](r.t, r.session.Query(statement).PageSize(pageSize)) {
		var row modelRow
		must(r.t, json.Unmarshal([]byte(text), &row))
		got = append(got, row)
	}
	slices.SortStableFunc(got, func(x, y modelRow) int { return x.P - y.P })
	if got, want := printRows(got), printRows(want); got != want {
		r.t.Fatalf("%s gave\n%swant\n%s", statement, got, want)
	}
}

func printRows(rows []modelRow) string {
	var text strings.Builder
	for _, row := range rows {
		_ = json.NewEncoder(&text).Encode(row) // Numbers always encode.
	}
	return text.String()
}
