package fault

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
)

const (
	cellPartitions = 16
	cellRows       = 8
	// staticRow stands for a partition's static cell.
	staticRow = -1
)

// cells writes and deletes cells, rows, ranges and partitions, and reads them
// in slices and scans. Each value is its write's timestamp, so a read shows which
// write it saw. No read may see one older than a safe write or a read before it.
type cells struct {
	writes journal[cellWrite]
	sights journal[sight]
}

// cellWrite sets or deletes the rows from first to last.
type cellWrite struct {
	*operation
	partition, first, last int
	timestamp              int64
	deletes                bool
}

// place is a cell.
type place struct{ partition, row int }

// sight is what a read showed of one cell. A value of 0 means that there was none.
type sight struct {
	*operation
	place
	value int64
}

func (*cells) table() (name, columns string) {
	return "cells", "p int, c int, v bigint, s bigint STATIC, PRIMARY KEY (p, c)"
}

func (c *cells) step(u *user) {
	// Some partitions are busy. Others are left alone for long enough that their tombstones are purged.
	partition, first := u.IntN(1+u.IntN(cellPartitions)), u.IntN(cellRows)
	last := first + u.IntN(cellRows-first)
	switch n := u.IntN(40); {
	case n == 0:
		_ = c.scan(u, pick(u.Rand, 0, 7, 20)) // The history has the error.
	case n < 14:
		c.slice(u, partition, pick(u.Rand, 0, first), pick(u.Rand, last, cellRows-1))
	default:
		c.write(u, partition, first, last)
	}
}

func (c *cells) write(u *user, partition, first, last int) {
	w := cellWrite{partition: partition, first: first, last: first, timestamp: u.tick(), deletes: true}
	const update, using = "UPDATE k.cells USING TIMESTAMP %[1]d SET %[2]s = %[1]d", "FROM k.cells USING TIMESTAMP"
	head, where := fmt.Sprint("DELETE ", using, " ", w.timestamp), fmt.Sprint(" AND c = ", first)
	switch n := u.IntN(24); {
	case n == 0:
		w.first, w.last, where = staticRow, cellRows, ""
	case n < 3:
		w.last, where = last, fmt.Sprintf(" AND c >= %d AND c <= %d", first, last)
	case n < 6:
	case n < 8:
		head = fmt.Sprint("DELETE v ", using, " ", w.timestamp)
	case n < 10:
		w.first, w.last, w.deletes, head, where = staticRow, staticRow, false, fmt.Sprintf(update, w.timestamp, "s"), ""
	default:
		w.deletes, head = false, fmt.Sprintf(update, w.timestamp, "v")
	}
	level := cql.Quorum
	if u.IntN(6) == 0 {
		level = pick(u.Rand, cql.Any, cql.One, cql.LocalQuorum, cql.EachQuorum, cql.All)
	}
	w.operation = u.run(level, 0, "%s WHERE p = %d%s", head, partition, where)
	c.writes.add(w)
}

func (c *cells) slice(u *user, partition, first, last int) {
	order, limit := pick(u.Rand, "ASC", "DESC"), pick(u.Rand, 1, 2, 3, cellRows, cellRows)
	o := u.run(cql.Quorum, pick(u.Rand, 0, 1, 2),
		"SELECT p, c, v, s FROM k.cells WHERE p = %d AND c >= %d AND c <= %d ORDER BY c %s LIMIT %d", partition, first, last, order, limit)
	var covered []place
	for row := first; row <= last; row++ {
		covered = append(covered, place{partition, row})
	}
	if order == "DESC" {
		slices.Reverse(covered)
	}
	if len(o.rows) >= limit {
		covered = covered[:1+slices.Index(covered, placeOf(o.rows[limit-1]))]
	}
	c.observe(o, covered)
}

func (c *cells) scan(u *user, pageSize int) error {
	o := u.run(cql.Quorum, pageSize, "SELECT p, c, v, s FROM k.cells")
	// Partitions come in the order of their tokens, which is not checked.
	var partitions []int
	for _, r := range o.rows {
		partitions = append(partitions, placeOf(r).partition)
	}
	for partition := range cellPartitions {
		partitions = append(partitions, partition)
	}
	var covered []place
	for i, partition := range partitions {
		for row := staticRow; row < cellRows && slices.Index(partitions, partition) == i; row++ {
			covered = append(covered, place{partition, row})
		}
	}
	c.observe(o, covered)
	return o.err
}

func (c *cells) audit(u *user) error { return c.scan(u, 0) }

func placeOf(r row) place {
	if r[1] == nil {
		return place{int(r.number(0)), staticRow}
	}
	return place{int(r.number(0)), int(r.number(1))}
}

// observe records what a read showed of the places that it went through, in their order.
func (c *cells) observe(o *operation, covered []place) {
	if o.err != nil {
		return
	}
	shown := map[int]bool{}
	for _, r := range o.rows {
		shown[placeOf(r).partition] = true
		c.sights.add(sight{o, place{placeOf(r).partition, staticRow}, r.number(3)})
	}
	rest := o.rows
	for _, at := range covered {
		isShown := len(rest) > 0 && placeOf(rest[0]) == at
		if isShown && at.row != staticRow {
			c.sights.add(sight{o, at, rest[0].number(2)})
		} else if at.row != staticRow || !shown[at.partition] {
			c.sights.add(sight{o, at, 0})
		}
		if isShown {
			rest = rest[1:]
		}
	}
	// A row that is out of order, repeated or beyond the limit gets a value that no write explains.
	for _, r := range rest {
		c.sights.add(sight{o, placeOf(r), -1})
	}
}

func (c *cells) check() error {
	byPlace := map[place][]sight{}
	for _, s := range c.sights.entries {
		byPlace[s.place] = append(byPlace[s.place], s)
	}
	for at, sights := range byPlace {
		writes := slices.DeleteFunc(slices.Clone(c.writes.entries), func(w cellWrite) bool {
			return w.partition != at.partition || at.row < w.first || at.row > w.last
		})
		slices.SortStableFunc(sights, func(a, b sight) int { return cmp.Compare(a.end, b.end) })
		if err := checkCell(writes, sights); err != nil {
			return fmt.Errorf("cell %v: %w", at, err)
		}
	}
	return nil
}

// checkCell takes the sights of one cell in the order in which they ended.
func checkCell(writes []cellWrite, sights []sight) error {
	// known holds, for each sight, the oldest write that explains it.
	var known []int64
	for _, s := range sights {
		var floor int64
		broken := "has a value that was never written, or was refused"
		for _, w := range writes {
			if w.isSafe() && w.end < s.start && w.timestamp > floor {
				if floor, broken = w.timestamp, "lost an acknowledged write"; w.deletes {
					broken = "undid an acknowledged delete"
				}
			}
		}
		for i, timestamp := range known {
			if sights[i].end < s.start && timestamp > floor {
				floor, broken = timestamp, "went back on an earlier read"
			}
		}
		oldest := int64(math.MaxInt64)
		if s.value == 0 && floor == 0 {
			oldest = 0
		}
		for _, w := range writes {
			if matches := w.deletes && s.value == 0 || !w.deletes && s.value == w.timestamp; matches && w.timestamp >= floor && w.start < s.end && !w.isRefused() {
				oldest = min(oldest, w.timestamp)
			}
		}
		if known = append(known, oldest); oldest == math.MaxInt64 {
			return fmt.Errorf("read #%d, which saw %d where the least is %d, %s:\n%s", s.start, s.value, floor, broken, describeCell(writes, sights[:len(known)]))
		}
	}
	return nil
}

func describeCell(writes []cellWrite, sights []sight) string {
	var operations []*operation
	for _, w := range writes {
		if w.start < sights[len(sights)-1].end {
			operations = append(operations, w.operation)
		}
	}
	for _, s := range sights[max(0, len(sights)-8):] {
		brief := *s.operation
		brief.rows = []row{{cql.EncodeInt64(s.value)}}
		operations = append(operations, &brief)
	}
	return describe(operations)
}
