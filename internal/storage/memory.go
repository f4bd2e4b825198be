package storage

// ShrinkCache takes size bytes from the block cache and the row cache together, until restore is called.
func (s *Store) ShrinkCache(size int64) (restore func()) {
	c := &s.cache
	c.memory.Add(-size)
	c.eachShard(func(shard *cacheShard) {
		for len(shard.chunks) > 0 && shard.bytes() > c.shardLimit() {
			shard.dropOldest()
		}
	})
	release := c.blocks.Reserve(int(size))
	return func() {
		release()
		c.memory.Add(size)
	}
}
