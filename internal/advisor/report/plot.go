package report

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/advisor/rules"
)

// maxPlotted is how many of the largest tables, or partitions, are shown.
const maxPlotted = 20

// plot shows how a figure is spread over each table's partitions, on a logarithmic scale.
type plot struct {
	Title string
	Ticks []mark
	// Limit is the threshold of the rule that watches the figure.
	Limit   mark
	Rows    []plotRow
	Omitted int
}

// mark is a value on the scale. At is a percentage of its length.
type mark struct{ At, Label string }

// plotRow is one table. A mark that was not measured is empty.
type plotRow struct {
	Table                         string
	From                          string
	Mean, P50, P75, P95, P99, Max mark
	IsOver                        bool
}

// spread is a table's percentiles, each the highest of any node. Mean is 0 if it is unknown.
type spread struct {
	table       string
	percentiles evidence.Histogram
	mean        float64
}

func plotsOf(result *rules.Result) (plots []plot) {
	var sizes, cells []spread
	for name, table := range result.Evidence.Tables {
		if result.Design.IsEngineOwned(name.Keyspace) {
			continue
		}
		size, count := spread{qualified(name), evidence.Histogram{}, 0}, spread{qualified(name), evidence.Histogram{}, 0}
		for _, stats := range table.Stats {
			size.raise(stats.PartitionBytes)
			size.mean = max(size.mean, stats.Metrics[evidence.MeanPartitionBytes])
			count.raise(stats.PartitionCells)
		}
		for _, partition := range table.Partitions {
			size.raise(evidence.Histogram{100: float64(partition.Bytes)})
			count.raise(evidence.Histogram{100: float64(partition.Cells)})
		}
		sizes, cells = append(sizes, size), append(cells, count)
	}
	plots = []plot{
		newPlot("Bytes in a partition", sizes, partitionLimit(result), 32, ByteSize),
		newPlot("Cells in a partition", cells, result.Threshold("too-many-cells", "cells"), 10, shortCount),
	}
	return slices.DeleteFunc(plots, func(p plot) bool { return len(p.Rows) == 0 })
}

// Plot draws a figure of each table as the review draws partition sizes, on a scale from 1. Where a
// table has several histograms, it takes the highest of each percentile. With no figures it draws nothing.
func Plot(title string, tables map[string][]evidence.Histogram, label func(float64) string) (template.HTML, error) {
	var spreads []spread
	for table, histograms := range tables {
		s := spread{table: table, percentiles: evidence.Histogram{}}
		for _, histogram := range histograms {
			s.raise(histogram)
		}
		spreads = append(spreads, s)
	}
	if p := newPlot(title, spreads, 0, 10, label); len(p.Rows) > 0 {
		return fragment("plot", p)
	}
	return "", nil
}

func (s spread) raise(histogram evidence.Histogram) {
	for percentile, value := range histogram {
		if value > s.percentiles[percentile] && value < math.MaxInt64 {
			s.percentiles[percentile] = value
		}
	}
}

// newPlot puts a tick at each power of base.
func newPlot(title string, spreads []spread, limit, base float64, label func(float64) string) plot {
	spreads = slices.DeleteFunc(spreads, func(s spread) bool { return s.percentiles[100] == 0 })
	if len(spreads) == 0 {
		return plot{}
	}
	slices.SortFunc(spreads, func(a, b spread) int {
		return cmp.Or(cmp.Compare(b.percentiles[100], a.percentiles[100]), cmp.Compare(a.table, b.table))
	})
	top := 2 * max(spreads[0].percentiles[100], limit, base)
	markAt := func(value float64) mark {
		if value <= 0 {
			return mark{}
		}
		return mark{fmt.Sprintf("%.1f%%", 100*math.Log(max(value, 1))/math.Log(top)), label(value)}
	}
	p := plot{Title: title, Limit: markAt(limit), Omitted: max(0, len(spreads)-maxPlotted)}
	for tick := 1.0; tick < top; tick *= base {
		p.Ticks = append(p.Ticks, markAt(tick))
	}
	for _, s := range spreads[:len(spreads)-p.Omitted] {
		at := func(percentile int) mark { return markAt(s.percentiles[percentile]) }
		row := plotRow{Table: s.table, P50: at(50), P75: at(75), P95: at(95), P99: at(99), Max: at(100), IsOver: limit > 0 && s.percentiles[100] > limit}
		if row.P50.At == "" {
			row.Mean = markAt(s.mean)
		}
		row.From = cmp.Or(at(0).At, row.P50.At, row.Mean.At, row.Max.At)
		p.Rows = append(p.Rows, row)
	}
	return p
}

// namedPartition is one of the largest partitions whose keys are known.
type namedPartition struct {
	Table string
	evidence.Partition
}

func largestPartitions(result *rules.Result) (largest []namedPartition) {
	for name, table := range result.Evidence.Tables {
		for _, partition := range table.Partitions {
			// Only the keys of partitions that are too large are shown, since keys are users' data.
			if partition.Key != "" && float64(partition.Bytes) > partitionLimit(result) {
				largest = append(largest, namedPartition{qualified(name), partition})
			}
		}
	}
	slices.SortFunc(largest, func(a, b namedPartition) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Table, b.Table), cmp.Compare(a.Key, b.Key))
	})
	return largest[:min(len(largest), maxPlotted)]
}

func qualified(name evidence.TableName) string {
	if name.Keyspace == "" {
		return cmp.Or(name.Name, "(unnamed table)")
	}
	return name.Keyspace + "." + name.Name
}

func shortCount(count float64) string {
	return strings.ReplaceAll(humanize.SIWithDigits(count, 1, ""), " ", "")
}

func partitionLimit(result *rules.Result) float64 {
	return result.Threshold("large-partition", "megabytes") * humanize.MiByte
}
