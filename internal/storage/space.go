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
// If the disk fills up all the same, the writes under way wait for room until StopWaiting.
func (s *Sweeper) WatchSpace(ctx context.Context, reserve uint64) {
	// A disk that cannot be measured at all, as one in memory, is not watched.
	if s.store.checkSpace(reserve) != nil {
		return
	}
	s.store.disk.isPatient.Store(true)
	defer s.store.StopWaiting()
	for problem := ""; pace.Sleep(ctx, spaceInterval) == nil; {
		// If the disk cannot be measured now, the last verdict stands.
		if _ = s.store.checkSpace(reserve); s.store.full.Load() == nil {
			continue
		}
		if err := s.freeRoom(ctx); err != nil && err.Error() != problem && ctx.Err() == nil {
			problem = err.Error()
			s.store.log.Error("cannot free the room of dropped tables", "error", err)
		}
	}
}

// StopWaiting makes a lack of room the store's failure, so that no write holds up the node's stop.
func (s *Store) StopWaiting() { s.disk.isPatient.Store(false) }

func (s *Store) checkSpace(reserve uint64) error {
	usage, err := s.config.Disk.GetDiskUsage(s.config.Dir)
	if err != nil {
		return err
	}
	if reserve == 0 {
		reserve = defaultReserve(usage.TotalBytes)
	}
	// A quota may be reached with much of the disk free, and a compaction may need more than the reserve.
	if s.disk.isCramped.Load() && !s.isJammed() {
		s.disk.isCramped.Store(false)
	}
	if s.disk.waiting.Load() > 0 || s.disk.isCramped.Load() {
		usage.AvailBytes = 0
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

// CheckRoom returns the error that a write gets while the disk is nearly full, or damage holds up compactions, or else nil.
func (s *Store) CheckRoom() error {
	if refusal := s.full.Load(); refusal != nil {
		return *refusal
	}
	if known := s.faults.known.Load(); known != nil {
		return known.jam
	}
	return nil
}
