package fault

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sibyldb/sibyl/internal/cql"
)

const (
	// The partitions below plainPeople get plain writes, and the rest conditional ones, whose timestamps do not compare with those.
	plainPeople      = 8
	peoplePartitions = 10
	peopleRows       = 4
	// peopleValues is so many that a write seldom finds its entry there already.
	peopleValues = 24
)

// The columns of people that are looked up: by a global index, by a local one, and by a global one that is built late.
var indexedColumns = [...]string{"k", "w", "x"}

// people writes to a table with indexes and views in every way, and looks its rows up. A look-up
// may miss no row that a safe write gave the value, and show none that a safe write took it from.
type people struct {
	writes  journal[personWrite]
	lookups journal[lookup]
}

// personWrite sets or deletes some columns of the rows from first to last.
type personWrite struct {
	*operation
	partition, first, last int
	// begun is a tick from before the write, and the timestamp of a plain one.
	begun int64
	// values has 0 for a column that is left alone, and deleted for one that is deleted.
	values  [len(indexedColumns)]int
	expires bool
}

const deleted = -1

// lookup asks for the rows whose column has a value from least to most.
type lookup struct {
	*operation
	column, least, most int
}

func (*people) table() (name, columns string) {
	return "people", "p int, c int, k int, w int, x int, v bigint, PRIMARY KEY (p, c)"
}

func (p *people) step(u *user) {
	switch partition, n := u.IntN(peoplePartitions), u.IntN(40); {
	case n == 0:
		sweepEverywhere(u.via.world)
	case n < 3:
		// This is for the read repair that it causes.
		u.run(cql.Quorum, 0, "SELECT * FROM k.%s", pick(u.Rand, "people", "by_k", "by_c"))
	case partition >= plainPeople:
		p.writeIf(u, partition)
	default:
		p.write(u, partition)
	}
	p.lookUp(u)
}

// sweepEverywhere removes even the youngest stale entries, so it meets writes that are under way.
func sweepEverywhere(w *world) {
	var all sync.WaitGroup
	for _, m := range w.serving() {
		all.Go(func() { _ = m.call(nil, "compact('k', 'people')") }) // The node may crash.
	}
	all.Wait()
}

// draw returns a random write and its statement.
func (*people) draw(u *user, partition int, isPlain bool) (w personWrite, text string) {
	row := u.IntN(peopleRows)
	w = personWrite{partition: partition, first: row, last: row, begun: u.tick()}
	where, column := fmt.Sprintf("WHERE p = %d AND c = %d", partition, row), pick(u.Rand, 0, 0, 1, 2)
	var options []string
	if isPlain {
		options = append(options, fmt.Sprint("TIMESTAMP ", w.begun))
	}
	n := u.IntN(24)
	if w.expires = n >= 6 && u.IntN(6) == 0; w.expires {
		options = append(options, fmt.Sprint("TTL ", pick(u.Rand, 1, 5, 20)))
	}
	var using string
	if options != nil {
		using = "USING " + strings.Join(options, " AND ")
	}
	switch {
	case n < 4:
		if n == 0 && isPlain {
			w.first, w.last, where = 0, peopleRows, fmt.Sprint("WHERE p = ", partition)
		} else if n == 1 && isPlain {
			w.last = row + u.IntN(peopleRows-row)
			where = fmt.Sprintf("WHERE p = %d AND c >= %d AND c <= %d", partition, w.first, w.last)
		}
		w.values = [...]int{deleted, deleted, deleted}
		return w, fmt.Sprintf("DELETE FROM k.people %s %s", using, where)
	case n < 5:
		w.values[column] = deleted
		return w, fmt.Sprintf("DELETE %s FROM k.people %s %s", indexedColumns[column], using, where)
	case n < 6:
		return w, fmt.Sprintf("DELETE v FROM k.people %s %s", using, where)
	case n < 9:
		return w, fmt.Sprintf("UPDATE k.people %s SET v = %d %s", using, w.begun, where)
	case n < 14 && isPlain:
		for i := range w.values {
			w.values[i] = 1 + u.IntN(peopleValues)
		}
		return w, fmt.Sprintf("INSERT INTO k.people (p, c, k, w, x, v) VALUES (%d, %d, %d, %d, %d, %d) %s",
			partition, row, w.values[0], w.values[1], w.values[2], w.begun, using)
	}
	// The least values are drawn most, so that rows return to keys that they have had.
	w.values[column] = 1 + u.IntN(pick(u.Rand, 2, peopleValues))
	return w, fmt.Sprintf("UPDATE k.people %s SET %s = %d %s", using, indexedColumns[column], w.values[column], where)
}

func (p *people) write(u *user, partition int) {
	w, text := p.draw(u, partition, true)
	writes := []personWrite{w}
	if u.IntN(5) == 0 {
		w, other := p.draw(u, u.IntN(plainPeople), true)
		writes, text = append(writes, w), fmt.Sprintf("BEGIN %s %s; %s; APPLY BATCH", pick(u.Rand, "BATCH", "UNLOGGED BATCH"), text, other)
	}
	level := cql.Quorum
	if u.IntN(3) == 0 {
		level = pick(u.Rand, cql.Any, cql.One, cql.One, cql.LocalQuorum, cql.All)
	}
	o := u.run(level, 0, "%s", text)
	for _, w := range writes {
		w.operation = o
		p.writes.add(w)
	}
}

func (p *people) writeIf(u *user, partition int) {
	w, text := p.draw(u, partition, false)
	w.operation = u.run(pick(u.Rand, cql.Quorum, cql.Quorum, cql.One), 0, "%s IF %s", text, pick(u.Rand, "EXISTS", "v != 0", "k != 1"))
	if w.err != nil || w.rows[0][0][0] != 0 {
		p.writes.add(w)
	}
}

// lookUp asks for a value that was written lately.
func (p *people) lookUp(u *user) {
	l := lookup{column: pick(u.Rand, 0, 0, 0, 1, 2), least: 1}
	if recent := p.writes.latest(pick(u.Rand, 1, 3, 12)); len(recent) > 0 {
		for range recent {
			l.least = max(l.least, pick(u.Rand, recent...).values[l.column])
			if l.least > 1 {
				break
			}
		}
	}
	if l.most = l.least; indexedColumns[l.column] == "w" {
		l.most += pick(u.Rand, 0, 5)
	}
	// This lets the late index be asked for before it is there.
	l.operation = u.run(cql.Quorum, pick(u.Rand, 0, 1, 3), "SELECT p, c, %s FROM k.people WHERE %s ALLOW FILTERING", indexedColumns[l.column], l.relation())
	if l.err == nil {
		p.lookups.add(l)
	}
}

func (l lookup) relation() string {
	if l.least == l.most {
		return fmt.Sprintf("%s = %d", indexedColumns[l.column], l.least)
	}
	return fmt.Sprintf("%[1]s >= %d AND %[1]s <= %[3]d", indexedColumns[l.column], l.least, l.most)
}

func (l lookup) matches(value int) bool { return l.least <= value && value <= l.most }

func (*people) audit(u *user) error {
	if err := u.via.checkViews(cql.Quorum); err != nil {
		return err
	}
	return u.via.checkIndexes()
}

func (p *people) check() error {
	for _, l := range p.lookups.entries {
		shown := map[place]int{}
		for _, r := range l.rows {
			if _, again := shown[placeOf(r)]; again || !l.matches(int(r.number(2))) {
				return fmt.Errorf("a look-up repeats a row, or has one that does not match:\n%s", l)
			}
			shown[placeOf(r)] = int(r.number(2))
		}
		for i := range peoplePartitions * peopleRows {
			at := place{i / peopleRows, i % peopleRows}
			if err := p.checkRow(l, at, shown[at]); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRow makes sure that a write which no safe one had replaced explains what a look-up showed of a row, which is 0 for nothing.
func (p *people) checkRow(l lookup, at place, shown int) error {
	var writes []personWrite
	// settled is when the last safe write began, of those that ended before the look-up.
	var settled int64
	for _, w := range p.writes.entries {
		if w.partition == at.partition && w.first <= at.row && at.row <= w.last && w.values[l.column] != 0 && w.start < l.end && !w.isRefused() {
			if writes = append(writes, w); w.isSafe() && w.end < l.start {
				settled = max(settled, w.begun)
			}
		}
	}
	explains := func(w personWrite) bool {
		value := w.values[l.column]
		return w.end > settled && (value == shown || shown == 0 && (w.expires || !l.matches(value)))
	}
	if shown == 0 && settled == 0 || slices.ContainsFunc(writes, explains) {
		return nil
	}
	operations := []*operation{l.operation}
	for _, w := range writes {
		operations = append(operations, w.operation)
	}
	return fmt.Errorf("look-up #%d misses the row %v, or has a value that was replaced:\n%s", l.start, at, describe(operations))
}
