package fault

import (
	"fmt"

	"github.com/sibyldb/sibyl/internal/cql"
)

const counterCount = 4

// counters adds to counters. A read must lie between what was acknowledged, or read, before it and what was attempted.
type counters struct{ adds, reads journal[count] }

// count is an amount that was added, or a total that was read.
type count struct {
	*operation
	key   int
	value int64
}

func (*counters) table() (name, columns string) { return "counters", "p int PRIMARY KEY, n counter" }

func (c *counters) step(u *user) {
	key, amount := u.IntN(counterCount), 1+u.Int64N(1000)
	if u.IntN(3) == 0 {
		_ = c.read(u, key) // The history has the error.
		return
	}
	c.adds.add(count{u.run(cql.Quorum, 0, "UPDATE k.counters SET n = n + %d WHERE p = %d", amount, key), key, amount})
}

func (c *counters) read(u *user, key int) error {
	read := count{operation: u.run(cql.Quorum, 0, "SELECT n FROM k.counters WHERE p = %d", key), key: key}
	if len(read.rows) > 0 {
		read.value = read.rows[0].number(0)
	}
	if read.err == nil {
		c.reads.add(read)
	}
	return read.err
}

func (c *counters) audit(u *user) (err error) {
	for key := 0; key < counterCount && err == nil; key++ {
		err = c.read(u, key)
	}
	return err
}

func (c *counters) check() error {
	for _, read := range c.reads.entries {
		var least, most int64
		shown := []*operation{read.operation}
		for _, add := range c.adds.entries {
			if add.key != read.key || add.start > read.end || add.isRefused() {
				continue
			}
			if shown, most = append(shown, add.operation), most+add.value; add.isSafe() && add.end < read.start {
				least += add.value
			}
		}
		for _, earlier := range c.reads.entries {
			if earlier.key == read.key && earlier.end < read.start {
				shown, least = append(shown, earlier.operation), max(least, earlier.value)
			}
		}
		if read.value < least || read.value > most {
			return fmt.Errorf("read #%d of a counter saw %d, which is not between %d and %d:\n%s", read.start, read.value, least, most, describe(shown))
		}
	}
	return nil
}
