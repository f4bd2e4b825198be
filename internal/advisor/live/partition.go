package live

import (
	"context"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/schema"
)

const (
	// suspectBytes is the size from which a partition that the server reports is worth extra effort to find.
	suspectBytes = 10 * mebibyte
	// A scan takes in the collections whose mean size in the sample is at most smallCollectionBytes,
	// since one oversized collection is as easy to miss as one large partition.
	smallCollectionBytes = 128
	// valuePageRows keeps small the pages that are expected to run into large values.
	valuePageRows = 500
)

// scanTokens returns a scan for each partition that is worth measuring.
func (s *survey) scanTokens(ctx context.Context, subjects []*subject) (measures []*scan) {
	var scans []*scan
	var tooLarge []*subject
	for _, t := range subjects {
		scan := newScan(t, func(c *tally) bool { return c.collection() != "" && c.bytes <= smallCollectionBytes*t.sampledRows })
		switch {
		case t.sampledRows == 0 || len(scan.selected) == 0 && len(t.columnsOf(schema.Clustering)) == 0:
			// It is empty, or has one row a partition and no collections, so tokens would tell nothing.
		case t.estimatedPartitions() > float64(s.budget.limits.Rows) && !t.hidesPartition():
			tooLarge = append(tooLarge, t)
		default:
			scans = append(scans, scan)
		}
	}
	unfinished := run(ctx, s, stage{budget: 0.7, from: 0.1, to: 0.8}, scans)
	s.noteTables("the limits did not allow a full search for large partitions in", append(unfinished, tooLarge...))
	for _, scan := range scans {
		scan.endPartition()
		for _, candidate := range scan.widest {
			measures = append(measures, newMeasure(scan.subject, candidate))
		}
	}
	return measures
}

func (s *survey) measure(ctx context.Context, measures []*scan) {
	unfinished := run(ctx, s, stage{budget: 1, from: 0.8, to: 0.9}, measures)
	s.noteTables("the limits cut short the measuring of the widest partitions in", unfinished)
	for _, measure := range measures {
		measure.endPartition()
	}
}

// scanValues looks for the partitions that the server reports, and that are large for their values rather than their rows.
func (s *survey) scanValues(ctx context.Context, subjects []*subject) {
	var scans []*scan
	for _, t := range subjects {
		if t.hidesPartition() {
			scan := newScan(t, everyColumn)
			scan.cursor.maxPageRows = valuePageRows
			scans = append(scans, scan)
		}
	}
	run(ctx, s, stage{budget: 1, from: 0.9, to: 1}, scans)
	for _, scan := range scans {
		if scan.endPartition(); scan.hidesPartition() && !scan.failed {
			s.problem("the largest partition of %s is not among the live rows that were read; sstablepartitions on a node names its key", scan.table)
		}
	}
}

func (t *subject) estimatedPartitions() (count float64) {
	for _, stats := range t.found.Stats {
		count += stats.Metrics[evidence.PartitionCount]
	}
	return count
}

// hidesPartition reports whether a node has a large partition, and no known key comes near its size.
func (t *subject) hidesPartition() bool {
	var reported, known float64
	for _, stats := range t.found.Stats {
		reported = max(reported, stats.PartitionBytes[100])
	}
	for _, partition := range t.found.Partitions {
		known = max(known, float64(partition.Bytes))
	}
	return reported >= suspectBytes && known < reported/2
}
