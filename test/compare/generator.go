package main

import (
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/test/internal/client"
)

// slipPercent is the chance, at each place where a rule could be broken, of breaking it.
const slipPercent = 2

// generator makes one table and the statements for it. The seed decides them all.
type generator struct {
	random *rand.Rand
	// constants holds the few values that each native type takes, so that values collide.
	constants map[cql.Kind][]string
	userTypes []*cql.Type
	// writes counts the writes so far.
	writes int
	table
}

// workload yields the definition of a schema, then count statements.
func workload(seed uint64, count int) iter.Seq[statement] {
	return func(yield func(statement) bool) {
		g := &generator{random: rand.New(rand.NewPCG(seed, 0)), constants: map[cql.Kind][]string{}}
		for _, text := range g.schema() {
			if !yield(statement{Request: client.Request{Text: text}}) {
				return
			}
		}
		for range count {
			if !yield(g.statement()) {
				return
			}
		}
	}
}

func (g *generator) statement() statement {
	s := statement{isQuery: g.chance(50)}
	if s.isQuery {
		s.Request = g.query()
	} else {
		s.Text = g.write()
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
