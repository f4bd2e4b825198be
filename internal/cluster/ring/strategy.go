package ring

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/schema"
)

// quota is what a walk round the ring has yet to find in one datacenter.
type quota struct {
	nodes int
	// repeats is how many of them may share a rack with an earlier one, because there are fewer racks than copies.
	repeats int
}

// take reports whether a node becomes a replica, given whether its rack has one already.
func (q *quota) take(isRepeat bool) bool {
	if q.nodes == 0 || isRepeat && q.repeats <= 0 {
		return false
	}
	if q.nodes--; isRepeat {
		q.repeats--
	}
	return true
}

// strategy chooses replicas. SimpleStrategy is NetworkTopologyStrategy with all nodes in one rack.
type strategy struct {
	vnodes []vnode
	sites  []site // of each vnode
	quotas []quota
	total  int
}

// site numbers a node's datacenter and rack. No two datacenters share a rack.
type site struct{ datacenter, rack int }

func newStrategy(r *Ring, replication schema.Replication) *strategy {
	s := &strategy{vnodes: r.vnodes, sites: make([]site, len(r.vnodes))}
	datacenters, racks, sites := map[string]int{}, map[[2]string]int{}, map[*Node]site{}
	for _, node := range r.nodes {
		if len(node.Tokens) == 0 {
			continue
		}
		datacenter, rack, factor := "", "", replication.Factor
		if replication.Strategy == schema.NetworkTopology {
			datacenter, rack, factor = node.Datacenter, node.Rack, replication.Datacenters[node.Datacenter]
		}
		d, isNew := number(datacenters, datacenter)
		if isNew {
			s.quotas = append(s.quotas, quota{repeats: factor})
		}
		k, isNew := number(racks, [2]string{datacenter, rack})
		if isNew {
			s.quotas[d].repeats--
		}
		if s.quotas[d].nodes < factor {
			s.quotas[d].nodes++
			s.total++
		}
		sites[node] = site{d, k}
	}
	for i, v := range r.vnodes {
		s.sites[i] = sites[v.node]
	}
	return s
}

// number gives each distinct key the next number from 0.
func number[K comparable](numbers map[K]int, key K) (n int, isNew bool) {
	n, known := numbers[key]
	if !known {
		n = len(numbers)
		numbers[key] = n
	}
	return n, !known
}

// replicas returns the replicas of the range that a vnode ends.
func (s *strategy) replicas(start int) []*Node {
	replicas, racks, quotas := make([]*Node, 0, s.total), make([]int, 0, 8), append(make([]quota, 0, 4), s.quotas...)
	for i := start; len(replicas) < s.total; i = (i + 1) % len(s.vnodes) {
		node, site := s.vnodes[i].node, s.sites[i]
		if !slices.Contains(replicas, node) && quotas[site.datacenter].take(slices.Contains(racks, site.rack)) {
			replicas, racks = append(replicas, node), append(racks, site.rack)
		}
	}
	return replicas
}
