package storage

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// Damage is a span that cannot be read, and the files that are at fault.
type Damage struct {
	Span
	Files []string `json:"files"`
}

// CheckMendable returns an error if d may hold some of the node's own records.
func (d Damage) CheckMendable() error {
	if tableOf(d.Start) == recordStorage {
		return fmt.Errorf("it holds this node's own records, which no other node has, so the node may not start again. %s", startAnew)
	}
	return nil
}

// piece is the part of an SSTable that is in use, between two keys. A deletion may have left several of one file.
type piece struct{ first, last []byte }

func (p piece) span() Span { return spanOf(p.first, p.last) }

// pieces returns those of each SSTable, by path.
func (s *Store) pieces() (map[string][]piece, error) {
	levels, err := s.db.SSTables()
	all := map[string][]piece{}
	for _, table := range slices.Concat(levels...) {
		path := s.disk.PathJoin(s.disk.dir, table.BackingSSTNum.String()+".sst")
		all[path] = append(all[path], piece{table.Smallest.UserKey, table.Largest.UserKey})
	}
	return all, err
}

// isInUse tells a file that is missing from one that a compaction has just deleted.
func (s *Store) isInUse(path string) bool {
	all, err := s.pieces()
	return err != nil || all[path] != nil
}

// Check reads every block of the SSTables that may hold some tables, or of all if that is nil.
// It returns how many files those are, and the paths of the damaged ones. Examine tells more.
func (s *Store) Check(ctx context.Context, tables []mutation.StorageID) (checked int, damaged []string, err error) {
	s.faults.forgetLost()
	all, err := s.pieces()
	if err != nil {
		return 0, nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if !slices.ContainsFunc(all[path], func(p piece) bool { return tables == nil || p.span().holdsAny(tables) }) {
			continue
		}
		err := s.withFile(ctx, path, (*sstable.Reader).ValidateBlockChecksums)
		if checked++; !isDamage(err) {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return checked, damaged, err
			}
		} else if s.isInUse(path) {
			damaged = append(damaged, path)
			s.noteDamage(path, err)
		}
	}
	return checked, damaged, nil
}

func isDamage(err error) bool { return pebble.IsCorruptionError(err) || errors.Is(err, fs.ErrNotExist) }

// withFile opens an SSTable by itself, with no cache before it.
func (s *Store) withFile(ctx context.Context, path string, read func(*sstable.Reader) error) error {
	file, err := s.disk.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	reader, err := sstable.NewReader(ctx, readable, s.faults.readerOptions)
	if err != nil {
		return cmp.Or(err, readable.Close())
	}
	return cmp.Or(read(reader), reader.Close())
}

// Examine returns what cannot be read of the files that were found to be damaged. It writes anew those whose
// rows can all be read, which mends them, and returns an error beside the rest if it cannot. Calls must not overlap.
func (s *Store) Examine(ctx context.Context) (found []Damage, err error) {
	files := s.faults.now().files
	for _, path := range slices.Sorted(maps.Keys(files)) {
		lost, failure := s.examine(ctx, path, files[path])
		err = cmp.Or(err, failure)
		for _, span := range lost {
			found = append(found, Damage{span, []string{path}})
		}
	}
	// Discard reads each file at the edges of its span, so spans that overlap go together.
	slices.SortStableFunc(found, func(a, b Damage) int { return bytes.Compare(a.Start, b.Start) })
	for i := 1; i < len(found); {
		if last := &found[i-1]; last.overlaps(found[i].Span) {
			last.Span, last.Files = last.join(found[i].Span), slices.Compact(append(last.Files, found[i].Files...))
			found = slices.Delete(found, i, i+1)
		} else {
			i++
		}
	}
	return found, err
}

// examine returns what is lost of one file. Known is what it found the last time.
func (s *Store) examine(ctx context.Context, path string, known []Span) (lost []Span, err error) {
	all, err := s.pieces()
	if lost = known; err == nil && lost == nil {
		if lost, err = s.findLost(ctx, path, all[path]); !s.isInUse(path) {
			delete(all, path)
		}
	}
	if err == nil && lost == nil && all[path] != nil {
		if err = s.writeAnew(ctx, all[path]); err == nil {
			all, err = s.pieces()
		}
		if err == nil && all[path] != nil {
			err = errors.New("it is still in use after a compaction")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot mend %s: %w", path, s.explain(err))
	}
	s.faults.change(func(known *knownFaults) {
		if known.files[path] = lost; all[path] == nil {
			delete(known.files, path)
		}
	})
	if all[path] == nil {
		s.log.Info("a damaged data file is no longer in use", "file", path)
		return nil, nil
	}
	return lost, nil
}

func (s *Store) findLost(ctx context.Context, path string, pieces []piece) (lost []Span, err error) {
	for _, p := range pieces {
		// Unless the file's rows can be walked, all of them are lost.
		unread := p
		err := s.withFile(ctx, path, func(reader *sstable.Reader) error {
			deletions, err := reader.NewRawRangeDelIter(ctx, sstable.NoFragmentTransforms, sstable.NoReadEnv)
			if err != nil {
				return err
			} else if deletions != nil {
				deletions.Close()
			}
			return unread.narrow(reader)
		})
		if isDamage(err) {
			lost = append(lost, unread.span())
		} else if err != nil {
			return nil, err
		}
	}
	return lost, nil
}

// narrow walks a piece from both ends, moves each end to the last key that it can read, and returns what stopped it.
func (p *piece) narrow(reader *sstable.Reader) error {
	lower, upper := p.first, append(bytes.Clone(p.last), 0)
	iter, err := reader.NewIter(sstable.NoTransforms, lower, upper, sstable.AssertNoBlobHandles)
	if err != nil {
		return err
	}
	defer iter.Close()
	first, last := bytes.Clone(p.first), bytes.Clone(p.last)
	for row := iter.SeekGE(lower, 0); row != nil; row = iter.Next() {
		first = append(first[:0], row.K.UserKey...)
	}
	if err = iter.Error(); err == nil {
		return nil
	}
	for row := iter.SeekLT(upper, 0); row != nil && bytes.Compare(row.K.UserKey, first) >= 0; row = iter.Prev() {
		last = append(last[:0], row.K.UserKey...)
	}
	p.first, p.last = first, last
	return err
}

// writeAnew has pieces compacted.
func (s *Store) writeAnew(ctx context.Context, pieces []piece) error {
	for _, p := range pieces {
		key, err := s.writeInto(p)
		if err != nil {
			return err
		}
		if err := s.db.Compact(ctx, key, append(bytes.Clone(key), 0), false); err != nil {
			return err
		}
	}
	return s.commits.failed()
}

// writeInto makes a write within a piece that changes nothing, and returns its key. Pebble rewrites a file only to merge another into it.
func (s *Store) writeInto(p piece) ([]byte, error) {
	if !bytes.Equal(p.first, p.last) || tableOf(p.first) == recordStorage {
		unused := slices.Concat(p.first, make([]byte, prefixHeader+1), []byte(rand.Text()))
		return unused, s.db.Delete(unused, pebble.NoSync)
	}
	return p.first, s.rewrite(tokenOf(p.first), func(w *writer) error {
		// Unlike Get, this needs no bloom filter, which may be the damaged part.
		iter, err := s.db.NewIter(&pebble.IterOptions{LowerBound: p.first, UpperBound: append(bytes.Clone(p.first), 0)})
		if err != nil {
			return err
		}
		if !iter.First() {
			return errors.Join(iter.Close(), w.batch.Delete(p.first, nil))
		}
		value, err := iter.ValueAndErr()
		return errors.Join(err, w.batch.Set(p.first, value, nil), iter.Close())
	})
}
