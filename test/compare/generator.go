package main

import (
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
)

// slipPercent is the chance, at each place where a rule could be broken, of breaking it.
const slipPercent = 2

// generator makes one table, its indexes and views, and the statements for them. The seed decides them all.
type generator struct {
	random *rand.Rand
	// constants holds the few values that each native type takes, so that values collide.
	constants map[cql.Kind][]string
	userTypes []*cql.Type
	// writes counts the writes so far.
	writes int
	table
	views []*view
}

// workload yields the definition of a schema, then count statements.
func workload(seed uint64, count int) iter.Seq[statement] {
	return func(yield func(statement) bool) {
		g := &generator{random: rand.New(rand.NewPCG(seed, 0)), constants: map[cql.Kind][]string{}}
		next := slices.Concat(plain(g.schema()), g.derived())
		for total := len(next) + count; total > 0; total-- {
			switch {
			case len(next) > 0:
			case g.chance(10) && g.slip():
				next = g.alteration()
			default:
				next = []statement{g.statement()}
			}
			if !yield(next[0]) {
				return
			}
			next = next[1:]
		}
	}
}

// derived returns the definitions of a schema's indexes and views, if it has any.
func (g *generator) derived() []statement {
	if g.style == counting && !g.slip() {
		return nil
	}
	var texts []string
	if g.chance(60) {
		texts = g.newIndexes()
	}
	for i := pick(g, []int{0, 0, 0, 1, 2}); i > 0 && !g.compact; i-- {
		texts = append(texts, g.newView())
	}
	definitions := plain(texts)
	for i := range definitions {
		// Cassandra removes a row from a view as of its own clock, which the client's must not trail.
		definitions[i].isDerived, definitions[i].delay = true, time.Hour
	}
	return definitions
}

func (g *generator) statement() (s statement) {
	switch {
	case g.chance(50):
		s.Text = g.write()
	case g.chance(1):
		s.Text, s.isQuery = g.description(), true
	case len(g.views) > 0 && g.chance(50):
		s = g.viewQuery()
	default:
		s = statement{Request: g.query(), isQuery: true, isIndexed: len(g.indexes) > 0}
		if selection, rest, _ := strings.Cut(s.Text, " FROM "); !strings.HasSuffix(selection, "*") && !strings.Contains(selection, "DISTINCT") {
			s.widened = selection + ", " + commas(g.regular, columnName) + " FROM " + rest
		}
		s.searchesStaticSet = slices.ContainsFunc(g.static, func(c column) bool {
			return c.typ.Kind == cql.KindSet && !c.typ.Frozen && strings.Contains(s.Text, c.name+" CONTAINS")
		})
	}
	s.Prepare = g.chance(25)
	if g.style == timestamped && g.chance(1) {
		s.delay = shortestTTL / 2 * time.Second
	}
	return s
}

func (g *generator) chance(percent int) bool { return g.random.IntN(100) < percent }

// slip reports whether to break a rule on purpose.
func (g *generator) slip() bool { return g.chance(slipPercent) }

// between returns a number from low to high, both included.
func (g *generator) between(low, high int) int { return low + g.random.IntN(high-low+1) }

func (g *generator) oneOf(texts ...string) string { return pick(g, texts) }

// several joins from low to high texts with commas.
func (g *generator) several(low, high int, text func() string) string {
	texts := make([]string, g.between(low, high))
	for i := range texts {
		texts[i] = text()
	}
	return strings.Join(texts, ", ")
}

func pick[T any](g *generator, items []T) T { return items[g.random.IntN(len(items))] }

// sample returns up to count different items, in random order.
func sample[T any](g *generator, items []T, count int) []T {
	items = slices.Clone(items)
	g.random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items[:min(count, len(items))]
}

// each returns a text for each item.
func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

// commas joins a text for each item.
func commas[T any](items []T, text func(T) string) string {
	return strings.Join(each(items, text), ", ")
}
