package storage

// ShrinkCache takes size bytes from the block cache, until restore is called.
func (s *Store) ShrinkCache(size int64) (restore func()) { return s.blocks.Reserve(int(size)) }
