package bulk

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/client"
	"github.com/sibyldb/sibyl/internal/cql"
)

const using = " USING TIMESTAMP ? AND TTL ?"

// statements holds the CQL that writes a table. Each names all the columns that it could write, and a row leaves the others unset.
type statements struct {
	*table
	insert string
	// Static columns are written apart, since a partition may have no row.
	static, regular section
}

// section is the static or the regular columns of a table.
type section struct {
	start, end int
	// keyEnd ends the key columns that its statements bind.
	keyEnd        int
	where, update string
}

func newStatements(t *table) *statements {
	s := &statements{table: t, static: t.newSection(t.keyEnd, t.staticEnd, t.partitionEnd), regular: t.newSection(t.staticEnd, len(t.columns), t.keyEnd)}
	columns := slices.Concat(t.columns[:t.keyEnd], t.columns[t.staticEnd:])
	s.insert = "INSERT INTO " + t.name + " (" + list(columns, "#", ", ") + ") VALUES (" + list(columns, "?", ", ") + ")" + using
	return s
}

func (t *table) newSection(start, end, keyEnd int) section {
	s := section{start: start, end: end, keyEnd: keyEnd, where: " WHERE " + list(t.columns[:keyEnd], "# = ?", " AND ")}
	s.update = "UPDATE " + t.name + using + " SET " + list(t.columns[start:end], "# = ?", ", ") + s.where
	if t.isCounter() {
		s.update = "UPDATE " + t.name + " SET " + list(t.columns[start:end], "# = # + ?", ", ") + s.where
	}
	return s
}

func (s *statements) sectionOf(column int) *section {
	if column < s.staticEnd {
		return &s.static
	}
	return &s.regular
}

// stamp is a cell's write time and TTL. An absent TTL is the table's default.
type stamp struct{ time, ttl int64 }

func (s stamp) values() [][]byte {
	if s.ttl == absent {
		return [][]byte{cql.EncodeInt64(s.time), cql.Unset}
	}
	return [][]byte{cql.EncodeInt64(s.time), cql.EncodeInt32(int32(s.ttl))}
}

func (s stamp) lifetime() int64 {
	if s.ttl <= 0 {
		return math.MaxInt64
	}
	return s.ttl
}

// stampOf returns the stamp of a column's element: what the file gives, or else the fallback.
func (r *row) stampOf(column, element int, fallback stamp) stamp {
	if time, ok := r.number(target{column, writeTimeAspect}, element); ok && time != absent {
		fallback.time = time
	}
	// A null TTL says that the cell does not expire, whatever the table's default.
	if ttl, ok := r.number(target{column, ttlAspect}, element); ok {
		fallback.ttl = max(ttl, 0)
	}
	return fallback
}

func (r *row) number(at target, element int) (n int64, given bool) {
	switch numbers, given := r.numbers[at]; {
	case len(numbers) == 1:
		return numbers[0], true
	case element < len(numbers):
		return numbers[element], true
	default:
		return absent, given
	}
}

// datedLists returns the lists whose write times come from the file. Writing one twice would double it,
// because the deletion that starts an overwrite is older than the elements of the first.
func (s *statements) datedLists(r *row) (columns []int) {
	if r.numbers == nil {
		return nil
	}
	fallback := r.stampOf(wholeRow, 0, stamp{time: absent})
	for i, c := range s.columns {
		if c.t.Kind == cql.KindList && c.t.IsMultiCell() && isPresent(r.values[i]) && r.stampOf(i, 0, fallback).time != absent {
			columns = append(columns, i)
		}
	}
	return columns
}

// rowWriter adds the statements of one row to a batch.
type rowWriter struct {
	*statements
	*row
	batch *gocql.Batch
	// fallback is the stamp of the cells for which the file gives none.
	fallback stamp
	// stored has the write times that the server already holds in each dated list.
	stored map[int]map[int64]bool
	// marker is the stamp of the regular cell that lives longest, once hasCells is set.
	marker   stamp
	hasCells bool
}

func (w *rowWriter) add(statement string, values ...[][]byte) {
	w.batch.Query(statement, client.Bind(slices.Concat(values...)...)...)
}

func (w *rowWriter) write() error {
	if w.isCounter() {
		w.increment(&w.static)
		w.increment(&w.regular)
		return nil
	}
	w.fallback = w.stampOf(wholeRow, 0, w.fallback)
	w.marker = w.fallback
	if err := w.writeSection(&w.static); err != nil || w.isStaticOnly(w.values) {
		return err
	}
	return w.writeSection(&w.regular)
}

func (w *rowWriter) increment(s *section) {
	if !slices.ContainsFunc(w.values[s.start:s.end], isPresent) {
		return
	}
	amounts := slices.Clone(w.values[s.start:s.end])
	for i := range amounts {
		if amounts[i] == nil {
			amounts[i] = cql.Unset
		}
	}
	w.add(s.update, amounts, w.values[:s.keyEnd])
}

// group is the columns of a section that share a stamp. Its other values are unset.
type group struct {
	stamp
	values [][]byte
}

func (w *rowWriter) writeSection(s *section) error {
	groups, err := w.groups(s)
	if err != nil {
		return err
	}
	key := w.values[:s.keyEnd]
	if s == &w.regular {
		// CQL cannot read a row's marker. Giving it the stamp of the last cell to expire ends the row when its data ends.
		i := findGroup(&groups, s, w.marker)
		w.add(w.insert, key, groups[i].values, groups[i].stamp.values())
		groups = slices.Delete(groups, i, i+1)
	}
	for _, g := range groups {
		w.add(s.update, g.stamp.values(), g.values, key)
	}
	return nil
}

// groups sorts a section's columns by stamp. A column that has several is written here instead.
func (w *rowWriter) groups(s *section) (groups []group, err error) {
	if w.numbers == nil && s == &w.regular {
		return []group{{w.fallback, w.values[s.start:s.end]}}, nil
	}
	for i := s.start; i < s.end; i++ {
		value, at := w.values[i], w.fallback
		if cql.IsUnset(value) {
			continue
		}
		if value != nil {
			cells, err := w.cellsOf(i)
			if err != nil {
				return nil, err
			}
			if len(w.stored[i]) > 0 && len(cells) > 0 || slices.ContainsFunc(cells, func(c cell) bool { return c.stamp != cells[0].stamp }) {
				w.writeCells(s, i, cells)
				continue
			}
			if len(cells) > 0 {
				at = cells[0].stamp
			}
		}
		g := findGroup(&groups, s, at)
		groups[g].values[i-s.start] = value
	}
	return groups, nil
}

// findGroup returns the index of the group with a stamp, which it adds if need be.
func findGroup(groups *[]group, s *section, at stamp) int {
	if i := slices.IndexFunc(*groups, func(g group) bool { return g.stamp == at }); i >= 0 {
		return i
	}
	*groups = append(*groups, group{at, slices.Repeat([][]byte{cql.Unset}, s.end-s.start)})
	return len(*groups) - 1
}

// cell is a whole value, or the element or field at an index of one that is not frozen.
type cell struct {
	stamp
	index int
	parts [][]byte
}

// cellsOf returns the cells of a column that has a value, and lets the marker live as long as they do.
func (w *rowWriter) cellsOf(column int) (cells []cell, err error) {
	elements := [][][]byte{w.values[column : column+1]}
	if t := w.columns[column].t; t.IsMultiCell() {
		if elements, err = elementsOf(t, w.values[column]); err != nil {
			return nil, fmt.Errorf("%s: %w", w.columns[column].name, err)
		}
	}
	for i, parts := range elements {
		if parts[0] == nil {
			continue
		}
		at := w.stampOf(column, i, w.fallback)
		cells = append(cells, cell{at, i, parts})
		if column >= w.staticEnd && (!w.hasCells || cmp.Or(cmp.Compare(at.lifetime(), w.marker.lifetime()), cmp.Compare(w.marker.time, at.time)) > 0) {
			w.marker, w.hasCells = at, true
		}
	}
	return cells, nil
}

// writeCells replaces a collection or user type piece by piece, leaving out the elements of a list that are there already.
func (w *rowWriter) writeCells(s *section, column int, cells []cell) {
	t, name, key := w.columns[column].t, cql.QuoteName(w.columns[column].name), w.values[:s.keyEnd]
	oldest := slices.MinFunc(cells, func(a, b cell) int { return cmp.Compare(a.time, b.time) }).time
	w.add("DELETE "+name+" FROM "+w.name+" USING TIMESTAMP ?"+s.where, [][]byte{cql.EncodeInt64(oldest - 1)}, key)
	for len(cells) > 0 {
		first, count := cells[0], 1
		assignment, value := name+" = "+name+" + ?", first.parts[0]
		if t.Kind == cql.KindUDT {
			assignment = name + "." + cql.QuoteName(t.Fields[first.index]) + " = ?"
		} else {
			parts := slices.Clone(first.parts)
			for ; count < len(cells) && cells[count].stamp == first.stamp; count++ {
				parts = append(parts, cells[count].parts...)
			}
			value = t.Join(parts)
		}
		if cells = cells[count:]; !w.stored[column][first.time] {
			w.add("UPDATE "+w.name+using+" SET "+assignment+s.where, first.stamp.values(), [][]byte{value}, key)
		}
	}
}
