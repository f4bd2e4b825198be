package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// openPebble checks the files whose damage Pebble would pass over, and opens it behind a guardedDisk.
func (s *Store) openPebble() (*pebble.DB, error) {
	s.disk = newGuardedDisk(s)
	names, err := s.disk.List(s.disk.dir)
	if err != nil {
		return nil, err
	}
	if err := checkManifest(s.config.Disk, s.disk.dir, names); err != nil {
		return nil, err
	}
	if err := s.checkLog(names); err != nil {
		return nil, err
	}
	config := s.config
	config.Disk = s.disk
	options := s.options(config)
	// An SSTable that is cut short is then damage like any other.
	options.DisableConsistencyCheck = true
	// Otherwise an Excise that cannot be done would fail every flush, also after a restart.
	options.Experimental.DisableIngestAsFlushable = func() bool { return true }
	options.AddEventListener(pebble.EventListener{DataCorruption: s.noteCorruption, BackgroundError: s.noteBackgroundError})
	options.EnsureDefaults()
	s.faults.prepare(options)

	db, err := pebble.Open(s.disk.dir, options)
	if pebble.IsCorruptionError(err) {
		err = fmt.Errorf("a commit log or the manifest in %s is damaged (%w). %s", s.disk.dir, err, startAnew)
	}
	if err != nil {
		return nil, cmp.Or(s.commits.failed(), err)
	}
	if _, err = db.SSTables(); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("an SSTable is missing from %s (%w). Put it back or, if it is gone for good, "+
			"make an empty file of that number with the ending .sst, which then counts as damaged", s.disk.dir, err)
	} else if err == nil && !slices.ContainsFunc(names, isLog) {
		// A store's first log is of a kind in which damage cannot be told from a torn end, so it is left at once.
		err = db.Flush()
	}
	if err := cmp.Or(s.commits.failed(), err); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// noteBackgroundError hears of a flush or a compaction that failed, with Pebble's lock held.
func (s *Store) noteBackgroundError(err error) {
	s.disk.restUntil.Store(time.Now().Add(compactionRest).UnixNano())
	if lacksRoom(err) {
		s.disk.isCramped.Store(true)
	}
	// Damage and the store's failure have been logged already, and a missing file is refused.
	if !pebble.IsCorruptionError(err) && !errors.Is(err, fs.ErrNotExist) && s.commits.failed() == nil {
		s.log.Error("a flush or a compaction failed, and will be tried again", "error", err)
	}
}
