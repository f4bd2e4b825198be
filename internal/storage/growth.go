package storage

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/dustin/go-humanize"

	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/pace"
	"github.com/sibyldb/sibyl/internal/schema"
)

const (
	// growthSamples is about how often a partition is measured on its way to the threshold.
	growthSamples = 8
	// A large partition is reported at most once in this time.
	growthQuiet = time.Hour
	maxReported = 1024
)

// growthWatch finds large partitions without counting any. Now and then it picks
// one of the bytes being written and measures its partition, so one that grows much is picked often.
type growthWatch struct {
	// threshold is 0 while nothing watches.
	threshold atomic.Int64
	// untilSample is how many more bytes are written before the next is picked.
	untilSample atomic.Int64
	samples     chan []byte
}

func (g *growthWatch) note(batch *pebble.Batch) {
	threshold, size := g.threshold.Load(), int64(batch.Len())
	if threshold == 0 || g.untilSample.Add(-size) > 0 {
		return
	}
	g.untilSample.Store(rand.Int64N(2*(threshold/growthSamples) + 1))
	var picked []byte
	for changes, offset := batch.Reader(), rand.Int64N(size); offset >= 0; {
		_, key, value, more, _ := changes.Next() // A batch that we built always decodes.
		if !more {
			break
		}
		picked, offset = key, offset-int64(len(key)+len(value))
	}
	if len(picked) > prefixLength(picked) {
		select {
		case g.samples <- bytes.Clone(picked[:prefixLength(picked)]):
		default:
		}
	}
}

// WatchPartitions logs a warning for partitions that are written to and hold more than threshold bytes, until ctx ends.
func (s *Store) WatchPartitions(ctx context.Context, threshold int64) {
	s.growth.threshold.Store(threshold)
	defer s.growth.threshold.Store(0)
	for reported := map[string]time.Time{}; ; {
		var prefix []byte
		select {
		case <-ctx.Done():
			return
		case prefix = <-s.growth.samples:
		}
		table := s.tableAt(tableOf(prefix))
		if last, seen := reported[string(prefix)]; table == nil || seen && time.Since(last) < growthQuiet {
			continue
		}
		// Any error is left to the reads that need the data.
		if large, _ := s.exceeds(ctx, prefix, threshold); large {
			if len(reported) >= maxReported {
				clear(reported)
			}
			reported[string(prefix)] = time.Now()
			s.log.Warn(fmt.Sprintf("Guardrail partition_size violated: Partition %s of %s is larger than the warning threshold of %s.",
				formatKey(table, partitionOf(prefix)), table, humanize.IBytes(uint64(threshold))))
		}
	}
}

func (s *Store) tableAt(id mutation.StorageID) *schema.Table {
	if catalog := s.catalog.Load(); catalog != nil {
		for table := range catalog.RowTables() {
			if table.Storage == id {
				return table
			}
		}
	}
	return nil
}

func formatKey(table *schema.Table, key mutation.Key) string {
	var texts []string
	for i, value := range table.AppendKeyValues(nil, key) {
		texts = append(texts, table.PartitionKey[i].Type.Format(value))
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

// exceeds measures a partition before compression, at a gentle pace.
func (s *Store) exceeds(ctx context.Context, prefix []byte, limit int64) (bool, error) {
	pacer := pace.New()
	for start, end := prefix, appendKey(nil, prefix, endOfPartition, nil); start != nil && limit >= 0; {
		// Each step has an iterator of its own, so that no memtable is pinned during the rest.
		iter, err := s.db.NewIter(&pebble.IterOptions{LowerBound: start, UpperBound: end})
		if err != nil {
			return false, err
		}
		iter.First()
		for rows := 0; iter.Valid() && rows < stepRows && limit >= 0; rows++ {
			value := iter.LazyValue()
			limit -= int64(value.Len())
			iter.Next()
		}
		if start = nil; iter.Valid() {
			start = bytes.Clone(iter.Key())
		}
		if err := cmp.Or(iter.Close(), pacer.Rest(ctx)); err != nil {
			return false, err
		}
	}
	return limit < 0, nil
}
