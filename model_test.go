package sibyl

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// The model keeps every write and deletion, and works out each answer from all
// of them. It shares no code with the server.
const modelTable = `CREATE TABLE k.t (p int, a int, b int, s int STATIC, v int, tags set<int>, m map<int, int>, l list<int>,
	PRIMARY KEY (p, a, b)) WITH CLUSTERING ORDER BY (a DESC, b ASC) AND gc_grace_seconds = 5;`

// static is the value of a and b in the place of a static cell.
const static = -1

type rowID struct{ p, a, b int }

// place is where one value lives. The mark that INSERT leaves on a row has no column.
type place struct {
	rowID
	column  string
	element int
}

type write struct {
	timestamp, ttl, value int
	// expires is 0 for never.
	expires int64
}

type deletion struct {
	timestamp int
	covers    func(place) bool
}

type model struct {
	writes    map[place][]write
	deletions []deletion
}

// modelRow is a row as SELECT JSON gives it.
type modelRow struct {
	P               int
	A, B, S, V, TTL *int
	Tags, L         []int
	M               map[int]int
}

// winner returns the write that a place shows at now.
func (m *model) winner(at place, now int64) (write, bool) {
	w := slices.MaxFunc(m.writes[at], func(x, y write) int {
		return cmp.Or(cmp.Compare(x.timestamp, y.timestamp), cmp.Compare(x.expires, y.expires), y.ttl-x.ttl, cmp.Compare(x.value, y.value))
	})
	deleted := slices.ContainsFunc(m.deletions, func(d deletion) bool { return d.timestamp >= w.timestamp && d.covers(at) })
	return w, !deleted && now < cmp.Or(w.expires, math.MaxInt64)
}

// partition returns the live rows of p in the table's order. If only its static cell is live, that is one row without a key.
func (m *model) partition(p int, now int64) (rows []modelRow) {
	places := slices.DeleteFunc(slices.Collect(maps.Keys(m.writes)), func(at place) bool { return at.p != p })
	slices.SortFunc(places, func(x, y place) int { return cmp.Or(y.a-x.a, x.b-y.b, x.element-y.element) })
	var s *int
	for _, at := range places {
		w, live := m.winner(at, now)
		if !live {
			continue
		}
		if at.a == static {
			s = &w.value
			continue
		}
		if last := len(rows) - 1; last < 0 || *rows[last].A != at.a || *rows[last].B != at.b {
			rows = append(rows, modelRow{P: p, A: &at.a, B: &at.b})
		}
		rows[len(rows)-1].show(at, w, now)
	}
	if len(rows) == 0 && s != nil {
		rows = []modelRow{{P: p}}
	}
	for i := range rows {
		rows[i].S = s
	}
	return rows
}

func (r *modelRow) show(at place, w write, now int64) {
	switch at.column {
	case "v":
		if r.V = &w.value; w.expires != 0 {
			r.TTL = new(int(w.expires - now))
		}
	case "tags":
		r.Tags = append(r.Tags, at.element)
	case "l":
		r.L = append(r.L, w.value)
	case "m":
		if r.M == nil {
			r.M = map[int]int{}
		}
		r.M[at.element] = w.value
	}
}
