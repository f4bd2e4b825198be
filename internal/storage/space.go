package storage

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/pace"
)

const spaceInterval = 250 * time.Millisecond

// defaultReserve is room for the memtables to be flushed and for a compaction, which Pebble cannot do without.
func defaultReserve(diskBytes uint64) uint64 {
	return min(max(diskBytes/20, 256<<20), 1<<30, diskBytes/4)
}

// WatchSpace has writes to tables refused whenever the disk has less than reserve bytes free, until ctx ends. A reserve of 0
// stands for the default. The node's own records are still written, so that a table can be dropped to make room.
func (s *Store) WatchSpace(ctx context.Context, reserve uint64) {
	// A disk that cannot be measured at all, as one in memory, is not watched.
	if s.checkSpace(reserve) != nil {
		return
	}
	for pace.Sleep(ctx, spaceInterval) == nil {
		_ = s.checkSpace(reserve) // The last verdict stands.
	}
}

func (s *Store) checkSpace(reserve uint64) error {
	usage, err := s.config.Disk.GetDiskUsage(s.config.Dir)
	if err != nil {
		return err
	}
	if reserve == 0 {
		reserve = defaultReserve(usage.TotalBytes)
	}
	switch wasFull := s.full.Load() != nil; {
	// Writes come back only with some room to spare, or each would be followed by a refusal.
	case usage.AvailBytes < reserve || wasFull && usage.AvailBytes < reserve+reserve/8:
		refusal := cql.Errorf(cql.Overloaded, "The disk is nearly full, so this node refuses writes: %s is free, and it needs %s (min_free_space_per_drive). "+
			"Clear snapshots, drop tables or add room", humanize.IBytes(usage.AvailBytes), humanize.IBytes(reserve+reserve/8))
		if s.full.Store(&refusal); !wasFull {
			s.log.Error(refusal.Error())
		}
	case wasFull:
		s.full.Store(nil)
		s.log.Info(fmt.Sprintf("the disk has %s free, so this node takes writes again", humanize.IBytes(usage.AvailBytes)))
	}
	return nil
}

// CheckRoom returns the error that a write gets while the disk is nearly full, or nil.
func (s *Store) CheckRoom() error {
	if refusal := s.full.Load(); refusal != nil {
		return *refusal
	}
	return nil
}
