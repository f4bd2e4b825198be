package ring

import (
	"iter"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Range is a run of tokens with its replicas, in the order in which a walk round the ring meets them.
type Range struct {
	mutation.TokenRange
	Replicas []*Node
}

// Placement holds the replicas of every token under one replication. Callers must not change the slices that it returns.
type Placement struct {
	Replication schema.Replication

	ranges []Range
	ends   []int64 // each range's Last, packed for searching
}

func newPlacement(r *Ring, replication schema.Replication) *Placement {
	p := &Placement{Replication: replication, ranges: make([]Range, 0, len(r.vnodes)+1), ends: make([]int64, 0, len(r.vnodes)+1)}
	choose := newStrategy(r, replication)
	for i, v := range r.vnodes {
		p.extend(v.token, choose.replicas(i))
	}
	if !slices.Contains(p.ends, math.MaxInt64) {
		p.extend(math.MaxInt64, choose.replicas(0))
	}
	return p
}

func (p *Placement) extend(last int64, replicas []*Node) {
	first := int64(math.MinInt64)
	if len(p.ends) > 0 {
		first = p.ends[len(p.ends)-1] + 1
	}
	p.ranges = append(p.ranges, Range{mutation.TokenRange{First: first, Last: last}, replicas})
	p.ends = append(p.ends, last)
}

// Replicas returns the nodes that hold a token.
func (p *Placement) Replicas(token int64) []*Node { return p.RangeOf(token).Replicas }

// RangeOf returns the range that a token lies in.
func (p *Placement) RangeOf(token int64) Range {
	i, _ := slices.BinarySearch(p.ends, token)
	return p.ranges[i]
}

// Ranges returns ranges that cover all tokens, in order. The one that wraps round the ring is cut in two.
func (p *Placement) Ranges() []Range { return p.ranges }

// Ownership returns the fraction of all tokens that each replica holds.
func (p *Placement) Ownership() map[uuid.UUID]float64 {
	owned := map[uuid.UUID]float64{}
	for _, r := range p.ranges {
		for _, node := range r.Replicas {
			owned[node.ID] += distance(r.First, r.Last)
		}
	}
	return owned
}

// distance returns how far it is from one token on to another, as a fraction of the ring.
func distance(from, to int64) float64 { return float64(uint64(to-from)) / (1 << 64) }

// Overlay yields, in order, the pieces of the ring on which both placements are constant, as each sees them.
func Overlay(a, b *Placement) iter.Seq2[Range, Range] {
	return func(yield func(Range, Range) bool) {
		for first := int64(math.MinInt64); ; {
			x, y := a.RangeOf(first), b.RangeOf(first)
			piece := mutation.TokenRange{First: first, Last: min(x.Last, y.Last)}
			if !yield(Range{piece, x.Replicas}, Range{piece, y.Replicas}) || piece.Last == math.MaxInt64 {
				return
			}
			first = piece.Last + 1
		}
	}
}
