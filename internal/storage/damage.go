package storage

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/sibyldb/sibyl/internal/cql"
)

const (
	// repeatDelay holds up a read that meets known damage, since Pebble's own tries again at once, for ever.
	repeatDelay = 20 * time.Millisecond
	// jamInterval is how often the flushes are counted that a damaged file keeps from being compacted.
	jamInterval = 250 * time.Millisecond

	scrubRemedy = "A cluster mends it from the other replicas by itself. Where there is none, nodetool verify shows what is unreadable, and nodetool scrub gives that up"
)

// ErrDamaged is in the error of a read that met a damaged file, or a Gap. Another replica can answer it.
var ErrDamaged = errors.New("this node's copy of the data is damaged")

// damageError is what a client is told of that.
type damageError struct{ told error }

func damagef(format string, args ...any) error {
	return damageError{cql.Errorf(cql.ServerError, format, args...)}
}

func damagedFile(path string) error {
	return damagef("The data file %s is damaged. %s", path, scrubRemedy)
}

func (e damageError) Error() string   { return e.told.Error() }
func (e damageError) Unwrap() []error { return []error{e.told, ErrDamaged} }

// faults is what a Store knows to be wrong with its data.
type faults struct {
	// mu is held to replace known, which is nil until there is a fault.
	mu    sync.Mutex
	known atomic.Pointer[knownFaults]
	// found and watch each tell a goroutine of a newly damaged file.
	found, watch chan struct{}

	readerOptions sstable.ReaderOptions
	// maxOverlap is how many flushes may wait for a compaction. At twice as many, Pebble would hold up all writes, Discard's too.
	maxOverlap int
}

// knownFaults is immutable.
type knownFaults struct {
	// files has the path of each damaged SSTable that is in use, and what cannot be read of it once Examine knows.
	files map[string][]Span
	gaps  []Gap
	// jam is the refusal of writes while too many flushes wait.
	jam error
}

func (f *faults) prepare(options *pebble.Options) {
	f.found, f.watch = make(chan struct{}, 1), make(chan struct{}, 1)
	f.readerOptions, f.maxOverlap = options.MakeReaderOptions(), options.L0StopWritesThreshold/2
}

func (f *faults) now() (known knownFaults) {
	if current := f.known.Load(); current != nil {
		known = *current
	}
	return known
}

func (f *faults) change(edit func(*knownFaults)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.now()
	next := knownFaults{files: map[string][]Span{}, gaps: slices.Clone(old.gaps), jam: old.jam}
	maps.Copy(next.files, old.files)
	if edit(&next); len(next.files) == 0 {
		next.jam = nil
	}
	f.known.Store(&next)
}

// forgetLost has the next Examine read the files again.
func (f *faults) forgetLost() {
	f.change(func(known *knownFaults) {
		for path := range known.files {
			known.files[path] = nil
		}
	})
}

func (s *Store) noteCorruption(info pebble.DataCorruptionInfo) {
	if !s.noteDamage(info.Path, info.Details) {
		time.Sleep(repeatDelay)
	}
}

func (s *Store) noteDamage(path string, cause error) (isNew bool) {
	s.faults.change(func(known *knownFaults) {
		lost, was := known.files[path]
		known.files[path], isNew = lost, !was
	})
	if isNew {
		s.log.Error("a data file is damaged", "file", path, "cause", cause.Error())
		for _, c := range []chan struct{}{s.faults.found, s.faults.watch} {
			select {
			case c <- struct{}{}:
			default:
			}
		}
	}
	return isNew
}

// DamageFound has a value after a file was found to be damaged. Examine tells more.
func (s *Store) DamageFound() <-chan struct{} { return s.faults.found }

// explain names the file and the remedy in an error that damage has caused.
func (s *Store) explain(err error) error {
	if err == nil {
		return nil
	}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return damagedFile(info.Path)
	}
	return err
}

// explainRecords is explain for a read of the node's own records.
func (s *Store) explainRecords(err error) error {
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return fmt.Errorf("the data file %s is damaged, and holds this node's own records. %s", info.Path, startAnew)
	}
	return err
}

// IsDamaged reports whether reads may fail with ErrDamaged, so that other replicas should be at hand.
func (s *Store) IsDamaged() bool {
	known := s.faults.known.Load()
	return known != nil && len(known.files)+len(known.gaps) > 0
}

// isJammed reports whether so many flushes wait for a compaction that no more should be made while compactions fail.
func (s *Store) isJammed() bool {
	return int(s.db.Metrics().Levels[0].Sublevels) >= s.faults.maxOverlap
}

// watchJam has writes refused while a damaged file holds up compactions, until the store closes.
func (s *Store) watchJam() {
	for {
		var tick <-chan time.Time
		if len(s.faults.now().files) > 0 {
			tick = time.After(jamInterval)
		}
		select {
		case <-s.closing:
			return
		case <-s.faults.watch:
		case <-tick:
		}
		isJammed := s.isJammed()
		s.faults.change(func(known *knownFaults) {
			if known.jam = nil; isJammed {
				known.jam = cql.Errorf(cql.Overloaded, "This node refuses writes, since it cannot compact the damaged %v. %s", slices.Sorted(maps.Keys(known.files)), scrubRemedy)
			}
		})
	}
}
