package ring

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/sibyldb/sibyl/internal/schema"
)

func perDatacenter(factors map[string]int) schema.Replication {
	return schema.Replication{Strategy: schema.NetworkTopology, Datacenters: factors}
}

func drawRing(t *rapid.T) *Ring {
	token := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{math.MaxInt64, math.MinInt64 + 1}))
	var nodes []*Node
	for tokens := range slices.Chunk(rapid.SliceOfNDistinct(token, 0, 30, rapid.ID).Draw(t, "tokens"), 3) {
		nodes = append(nodes, &Node{
			ID: uuid.UUID{byte(len(nodes) + 1)}, Tokens: tokens,
			Datacenter: rapid.SampledFrom([]string{"east", "west"}).Draw(t, "datacenter"),
			Rack:       rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "rack"),
		})
	}
	return New(nodes)
}

// clockwise lists the nodes in the order in which a walk from a token first meets them.
func clockwise(r *Ring, token int64) (nodes []*Node) {
	at := max(slices.IndexFunc(r.vnodes, func(v vnode) bool { return v.token >= token }), 0)
	for _, v := range slices.Concat(r.vnodes[at:], r.vnodes[:at]) {
		if !slices.Contains(nodes, v.node) {
			nodes = append(nodes, v.node)
		}
	}
	return nodes
}

// asDrivers chooses as drivers do: the first node of each rack, and then those that were passed over.
func asDrivers(order []*Node, factors map[string]int) []*Node {
	var chosen []*Node
	for datacenter, factor := range factors {
		var firsts, passed []*Node
		for _, node := range order {
			switch {
			case node.Datacenter != datacenter:
			case slices.ContainsFunc(firsts, func(n *Node) bool { return n.Rack == node.Rack }):
				passed = append(passed, node)
			default:
				firsts = append(firsts, node)
			}
		}
		all := slices.Concat(firsts, passed)
		chosen = append(chosen, all[:min(factor, len(all))]...)
	}
	return slices.DeleteFunc(slices.Clone(order), func(n *Node) bool { return !slices.Contains(chosen, n) })
}

func TestReplicasMatchDrivers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, factor := drawRing(t), rapid.IntRange(0, 5)
		factors := map[string]int{"east": factor.Draw(t, "east"), "west": factor.Draw(t, "west"), "gone": 2}
		simple := schema.Replication{Factor: factor.Draw(t, "simple")}
		tokens := []int64{math.MinInt64, math.MaxInt64}
		for _, v := range r.vnodes {
			tokens = append(tokens, v.token, v.token+1)
		}
		for _, token := range tokens {
			order := clockwise(r, token)
			if got, want := r.Place(simple).Replicas(token), order[:min(simple.Factor, len(order))]; !slices.Equal(got, want) {
				t.Fatalf("SimpleStrategy at %d: got %v, want %v", token, got, want)
			}
			if got, want := r.Place(perDatacenter(factors)).Replicas(token), asDrivers(order, factors); !slices.Equal(got, want) {
				t.Fatalf("NetworkTopologyStrategy at %d: got %v, want %v", token, got, want)
			}
		}
	})
}

func TestOverlayCoversTheRing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawRing(t).Place(schema.Replication{Factor: 2}), drawRing(t).Place(schema.Replication{Factor: 1})
		last := int64(math.MaxInt64)
		for x, y := range Overlay(a, b) {
			if x.TokenRange != y.TokenRange || x.First != last+1 || x.Last < x.First {
				t.Fatalf("after %d come %v and %v", last, x, y)
			}
			if last = x.Last; !slices.Equal(x.Replicas, a.Replicas(last)) || !slices.Equal(y.Replicas, b.Replicas(last)) {
				t.Fatalf("wrong replicas in %v", x.TokenRange)
			}
		}
		if last != math.MaxInt64 {
			t.Fatalf("the pieces end at %d", last)
		}
	})
}

func TestPlaceIsCached(t *testing.T) {
	r := New([]*Node{{Datacenter: "east", Tokens: []int64{1}}})
	first, again := r.Place(perDatacenter(map[string]int{"east": 3})), perDatacenter(map[string]int{"east": 3})
	if allocs := testing.AllocsPerRun(10, func() { r.Place(again).Replicas(7) }); allocs != 0 || r.Place(again) != first {
		t.Errorf("%v allocations, same placement: %v", allocs, r.Place(again) == first)
	}
}

func grow(nodes []*Node, datacenter, rack string) []*Node {
	node := Node{ID: uuid.UUID{byte(len(nodes) + 1)}, Datacenter: datacenter, Rack: rack}
	node.Tokens = Allocate(New(nodes), node)
	return append(nodes, &node)
}

// unevenness returns how far the load of a node is at most from the mean of its group.
func unevenness(nodes []*Node, factor int, group func(*Node) string) (worst float64) {
	owned := New(nodes).Place(perDatacenter(map[string]int{"east": factor})).Ownership()
	sums, sizes := map[string]float64{}, map[string]float64{}
	for _, node := range nodes {
		sums[group(node)] += owned[node.ID]
		sizes[group(node)]++
	}
	for _, node := range nodes {
		worst = max(worst, math.Abs(owned[node.ID]*sizes[group(node)]/sums[group(node)]-1))
	}
	return worst
}

func TestAllocateEvensOutLoad(t *testing.T) {
	for _, racks := range []int{1, 3} {
		var nodes []*Node
		var worst [maxFactor + 1]float64
		for i := range 100 {
			nodes = grow(nodes, "east", fmt.Sprint(i%racks))
			for factor := 1; factor <= maxFactor; factor++ {
				group := func(n *Node) string { return n.Datacenter }
				if factor == racks { // Each rack holds one copy, however many nodes it has.
					group = func(n *Node) string { return n.Rack }
				}
				worst[factor] = max(worst[factor], unevenness(nodes, factor, group))
			}
		}
		t.Logf("%d racks: furthest from the mean at RF 1 to 3: %.3f", racks, worst[1:])
		if worst[1] > 0.1 || worst[3] > 0.1 {
			t.Error("load is uneven")
		}
	}
}

func TestAllocateGivesFreeTokens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The last node has the tokens that the first of a new datacenter would like.
		r := New(append(drawRing(t).Nodes(), &Node{Datacenter: "south", Tokens: firstTokens("north")}))
		newcomer := Node{Datacenter: rapid.SampledFrom([]string{"east", "north"}).Draw(t, "in"), Rack: rapid.SampledFrom([]string{"a", "z"}).Draw(t, "on")}
		tokens := Allocate(r, newcomer)
		if len(slices.Compact(slices.Clone(tokens))) != tokensPerNode || tokens[0] == math.MinInt64 || slices.ContainsFunc(tokens, r.has) {
			t.Fatalf("got %v", tokens)
		}
		if again := Allocate(r, newcomer); !slices.Equal(tokens, again) {
			t.Fatalf("got %v and then %v", tokens, again)
		}
	})
}
