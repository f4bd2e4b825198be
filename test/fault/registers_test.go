package fault

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/anishathalye/porcupine"

	"github.com/sibyldb/sibyl/internal/cql"
)

const registerCount = 3

// registers runs conditional writes and SERIAL reads, which must be linearizable. No value is written twice, and 0 is no row.
type registers struct {
	accesses journal[access]
	// guesses hold the values last seen, so that many conditions hold.
	guesses [registerCount]atomic.Int64
}

// access changes a register from one value to another. Those are equal if it only found a value.
type access struct {
	*operation
	key      int
	from, to int64
}

func (*registers) table() (name, columns string) { return "registers", "p int PRIMARY KEY, v bigint" }

func (r *registers) step(u *user) {
	key := u.IntN(1 + u.IntN(registerCount))
	a := access{key: key, from: r.guesses[key].Load(), to: u.tick()}
	level := pick(u.Rand, cql.Quorum, cql.Quorum, cql.One)
	switch n := u.IntN(12); {
	case n < 3:
		_ = r.read(u, key) // The history has the error.
		return
	case a.from == 0:
		a.operation = u.run(level, 0, "INSERT INTO k.registers (p, v) VALUES (%d, %d) IF NOT EXISTS", key, a.to)
	case n == 3:
		a.to, a.operation = 0, u.run(level, 0, "DELETE FROM k.registers WHERE p = %d IF v = %d", key, a.from)
	default:
		a.operation = u.run(level, 0, "UPDATE k.registers SET v = %d WHERE p = %d IF v = %d", a.to, key, a.from)
	}
	if a.err == nil && a.rows[0].number(0) == 0 {
		// The answer ends with the value that was found, or with false if there is no row.
		found := a.rows[0].number(len(a.rows[0]) - 1)
		if found == a.from {
			found = -1
		}
		a.from, a.to = found, found
	}
	r.record(a)
}

func (r *registers) read(u *user, key int) error {
	a := access{operation: u.run(cql.Serial, 0, "SELECT v FROM k.registers WHERE p = %d", key), key: key}
	if len(a.rows) > 0 {
		a.from, a.to = a.rows[0].number(0), a.rows[0].number(0)
	}
	r.record(a)
	return a.err
}

func (r *registers) record(a access) {
	if a.err == nil {
		r.guesses[a.key].Store(a.to)
	}
	if a.err == nil || a.from != a.to && !a.isRefused() {
		r.accesses.add(a)
	}
}

func (r *registers) audit(u *user) (err error) {
	for key := 0; key < registerCount && err == nil; key++ {
		err = r.read(u, key)
	}
	return err
}

// registerModel lets a write whose outcome is unknown do nothing if its condition fails. Since
// such a write never ends, it can also be put after all else, which stands for its being lost.
var registerModel = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(access)
		if state == a.from {
			return true, a.to
		}
		return a.err != nil, state
	},
}

func (r *registers) check() error {
	for key := range registerCount {
		accesses := slices.DeleteFunc(slices.Clone(r.accesses.entries), func(a access) bool { return a.key != key })
		if !isLinearizable(accesses) {
			// They are in the order of their ends, so the first few that fail, with all unknown outcomes, show where.
			var shown []*operation
			for n, a := range accesses {
				shown = append(shown, a.operation)
				later := slices.Clone(accesses[n+1:])
				for i := range later {
					later[i].operation = &operation{start: later[i].start, err: errNotSent}
				}
				if !isLinearizable(slices.Concat(accesses[:n+1], later)) {
					break
				}
			}
			return fmt.Errorf("register %d is not linearizable:\n%s", key, describe(shown[max(0, len(shown)-30):]))
		}
	}
	return nil
}

func isLinearizable(accesses []access) bool {
	var history []porcupine.Operation
	for _, a := range accesses {
		end := a.end
		if a.err != nil {
			// A write took effect only if its value was found, and then before that. Saying so keeps the search small.
			end = math.MaxInt64
			isFound := false
			for _, other := range accesses {
				if isFound = isFound || other.from == a.to; other.from == a.to && other.err == nil && a.to != 0 {
					end = max(a.start, min(end, other.end))
				}
			}
			if !isFound || a.from == a.to {
				continue
			}
		}
		history = append(history, porcupine.Operation{Input: a, Call: a.start, Return: end})
	}
	return porcupine.CheckOperations(registerModel, history)
}
