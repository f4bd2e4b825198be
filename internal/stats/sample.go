package stats

import (
	"cmp"
	"container/heap"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/pace"
	"github.com/sibyldb/sibyl/internal/schema"
)

const (
	// MaxCapacity bounds the keys that a sampling follows, as in Cassandra.
	MaxCapacity = 1024
	// maxSamplings bounds what operators, together, add to each request.
	maxSamplings = 4
)

// HotKeys lists the partitions that were read and written most on this node, hottest first.
type HotKeys struct {
	Reads  []HotKey `json:"reads"`
	Writes []HotKey `json:"writes"`
}

// HotKey is a partition with the number of its requests. The true number is at most Error less.
type HotKey struct {
	Table string `json:"table"`
	Key   string `json:"key"`
	Count int64  `json:"count"`
	Error int64  `json:"error"`
}

// Sample watches the local reads and writes of some tables for a while, following at most capacity keys of each.
// Any partition with more than 1/capacity of the requests is among them.
func (r *Recorder) Sample(ctx context.Context, definitions []*schema.Table, capacity int, period time.Duration) (*HotKeys, error) {
	s := &sampling{tables: map[mutation.StorageID]*schema.Table{}, reads: newSketch(capacity), writes: newSketch(capacity)}
	for _, definition := range definitions {
		s.tables[definition.Storage] = definition
	}
	if !r.changeSamplings(func(all []*sampling) []*sampling { return append(all, s) }) {
		return nil, cql.Invalidf("This node is already running %d samplings; wait for one to end", maxSamplings)
	}
	defer r.changeSamplings(func(all []*sampling) []*sampling {
		return slices.DeleteFunc(all, func(other *sampling) bool { return other == s })
	})
	if err := pace.Sleep(ctx, period); err != nil {
		return nil, err
	}
	return &HotKeys{Reads: s.reads.hottest(s.tables), Writes: s.writes.hottest(s.tables)}, nil
}

// changeSamplings has change edit a copy of the list, and reports whether that is short enough to be taken.
func (r *Recorder) changeSamplings(change func([]*sampling) []*sampling) bool {
	r.adding.Lock()
	defer r.adding.Unlock()
	var all []*sampling
	if current := r.samplings.Load(); current != nil {
		all = slices.Clone(*current)
	}
	switch all = change(all); {
	case len(all) > maxSamplings:
		return false
	case len(all) == 0:
		r.samplings.Store(nil)
	default:
		r.samplings.Store(&all)
	}
	return true
}

type sampling struct {
	tables        map[mutation.StorageID]*schema.Table
	reads, writes *sketch
}

func (s *sampling) noteRead(read *mutation.Read) {
	if s.tables[read.Table] != nil {
		for _, key := range read.Keys {
			s.reads.count(read.Table, key)
		}
	}
}

func (s *sampling) noteWrite(m *mutation.Mutation) {
	if s.tables[m.Table] != nil {
		s.writes.count(m.Table, m.Key)
	}
}

// sketch finds frequent keys by the Space-Saving algorithm: when it is full, a new key takes over the lowest count.
type sketch struct {
	mu       sync.Mutex
	capacity int
	byPlace  map[place]*candidate
	lowest   candidates
}

// place stands for a partition. Two keys with one token are too rare to matter here.
type place struct {
	table mutation.StorageID
	token int64
}

type candidate struct {
	place
	key []byte
	// inherited is the part of count that belonged to other keys.
	count, inherited int64
	index            int
}

func newSketch(capacity int) *sketch {
	return &sketch{capacity: capacity, byPlace: make(map[place]*candidate, capacity)}
}

func (s *sketch) count(table mutation.StorageID, key mutation.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := place{table, key.Token}
	c := s.byPlace[at]
	if c == nil {
		if len(s.lowest) < s.capacity {
			heap.Push(&s.lowest, new(candidate))
		}
		c = s.lowest[0]
		delete(s.byPlace, c.place)
		c.place, c.key, c.inherited, s.byPlace[at] = at, append(c.key[:0], key.Bytes...), c.count, c
	}
	c.count++
	heap.Fix(&s.lowest, c.index)
}

func (s *sketch) hottest(tables map[mutation.StorageID]*schema.Table) []HotKey {
	s.mu.Lock()
	copies := make([]candidate, len(s.lowest))
	for i, c := range s.lowest {
		copies[i] = candidate{place: c.place, key: slices.Clone(c.key), count: c.count, inherited: c.inherited}
	}
	s.mu.Unlock()
	keys := make([]HotKey, len(copies))
	for i, c := range copies {
		table := tables[c.table]
		keys[i] = HotKey{Table: table.Keyspace + "." + table.Name, Key: keyText(table, mutation.Key{Bytes: c.key}), Count: c.count, Error: c.inherited}
	}
	slices.SortFunc(keys, func(a, b HotKey) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Error, b.Error), cmp.Compare(a.Table, b.Table), cmp.Compare(a.Key, b.Key))
	})
	return keys
}

// candidates is a heap with the lowest count first.
type candidates []*candidate

func (h candidates) Len() int           { return len(h) }
func (h candidates) Less(i, j int) bool { return h[i].count < h[j].count }

func (h candidates) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *candidates) Push(c any) {
	c.(*candidate).index = len(*h)
	*h = append(*h, c.(*candidate))
}

func (h *candidates) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
