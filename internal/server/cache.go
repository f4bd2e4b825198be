package server

import (
	"container/list"
	"sync"
)

// cache holds statements up to a total weight. It is safe for concurrent use.
//
// It evicts by second chance, so a look-up only marks its statement and shares
// the lock. Unlike a cache that admits by frequency, it always keeps the newest
// statement: a driver that has just prepared one retries until it is there.
type cache[K comparable] struct {
	capacity int64

	mu      sync.RWMutex
	entries map[K]*cacheEntry[K]
	order   list.List // of *cacheEntry[K], the next to be judged first
	weight  int64
}

type cacheEntry[K comparable] struct {
	key       K
	statement *statement
	place     *list.Element
}

func newCache[K comparable](capacity int64) *cache[K] {
	return &cache[K]{capacity: capacity, entries: map[K]*cacheEntry[K]{}}
}

// get returns nil if there is no statement under key.
func (c *cache[K]) get(key K) *statement {
	c.mu.RLock()
	entry := c.entries[key]
	c.mu.RUnlock()
	if entry == nil {
		return nil
	}
	if s := entry.statement; !s.used.Load() {
		s.used.Store(true)
	}
	return entry.statement
}

// put stores s under key, and reports whether it fits.
func (c *cache[K]) put(key K, s *statement) bool {
	if s.weight > c.capacity {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[key]; old != nil {
		c.remove(old)
	}
	for chances := c.order.Len(); c.weight+s.weight > c.capacity; chances-- {
		oldest := c.order.Front().Value.(*cacheEntry[K])
		if chances > 0 && oldest.statement.used.Swap(false) {
			c.order.MoveToBack(oldest.place)
		} else {
			c.remove(oldest)
		}
	}
	entry := &cacheEntry[K]{key: key, statement: s}
	entry.place = c.order.PushBack(entry)
	c.entries[key] = entry
	c.weight += s.weight
	return true
}

func (c *cache[K]) remove(entry *cacheEntry[K]) {
	delete(c.entries, entry.key)
	c.order.Remove(entry.place)
	c.weight -= entry.statement.weight
}

func (c *cache[K]) all() []*statement {
	c.mu.RLock()
	defer c.mu.RUnlock()
	all := make([]*statement, 0, len(c.entries))
	for _, entry := range c.entries {
		all = append(all, entry.statement)
	}
	return all
}
