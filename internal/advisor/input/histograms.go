package input

import (
	"fmt"
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
)

var (
	histogramsTitle  = pattern(`^(\w+)/([\w.]+)\s+histograms$`)
	histogramsColumn = pattern(`sstables|(?:write|read) latency|(?:partition|row) size|(?:cell|column) count`)
	histogramsBucket = pattern(`^(\d+) (sstables|bytes|cells):\s*(.*)$`)
)

func startsHistograms(l line) bool {
	return strings.HasSuffix(l.lower, "histograms") && histogramsTitle().MatchString(l.text)
}

// histogramsParser reads one table of nodetool tablehistograms or cfhistograms. That is a table of percentiles,
// whose columns differ in order; before Cassandra 2.1 it is lists of buckets, or a table of them.
type histogramsParser struct {
	r     *reading
	name  evidence.TableName
	stats *evidence.Stats
	// columns has nil for the latencies.
	columns []*evidence.Histogram
	// buckets is nil for a table of percentiles, which is whole once it has its row of maxima.
	buckets map[*evidence.Histogram]distribution
	isWhole bool
}

func (p *histogramsParser) read(l line) error {
	fields := strings.Fields(l.lower)
	if p.stats == nil {
		title := histogramsTitle().FindStringSubmatch(l.text)
		name, isIndex := tableName(title[1], title[2])
		p.name, p.stats = name, p.r.newStats(isIndex)
		return nil
	}
	if fields[0] == "percentile" && !p.isWhole || fields[0] == "offset" {
		p.columns = nil
		for _, title := range histogramsColumn().FindAllString(l.lower, -1) {
			p.columns = append(p.columns, p.histogram(title))
		}
	}
	switch percentile, isPercentile := percentileOf(fields[0]); {
	case fields[0] == "offset", l.lower == "sstables per read":
		p.buckets = map[*evidence.Histogram]distribution{
			&p.stats.SSTablesPerRead: {}, &p.stats.PartitionBytes: {}, &p.stats.PartitionCells: {},
		}
	case p.buckets != nil:
		return p.bucketRow(l, fields)
	case isPercentile && !p.isWhole:
		p.isWhole = percentile == 100
		return p.row(fields[1:], func(histogram *evidence.Histogram, text string) error {
			parse := parseCount
			if histogram == &p.stats.SSTablesPerRead {
				parse = parseDecimal
			}
			value, err := parse(text)
			setKnown(histogram, percentile, value)
			return err
		})
	}
	return nil
}

func (p *histogramsParser) histogram(title string) *evidence.Histogram {
	switch {
	case title == "sstables":
		return &p.stats.SSTablesPerRead
	case title == "bytes" || strings.HasSuffix(title, "size"):
		return &p.stats.PartitionBytes
	case title == "cells" || strings.HasSuffix(title, "count"):
		return &p.stats.PartitionCells
	}
	return nil
}

func (p *histogramsParser) row(cells []string, set func(*evidence.Histogram, string) error) error {
	if len(cells) != len(p.columns) {
		return fmt.Errorf("the row has %d figures for %d columns; the output may be cut short", len(cells), len(p.columns))
	}
	for i, histogram := range p.columns {
		if histogram == nil {
			continue
		}
		if err := set(histogram, cells[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *histogramsParser) bucketRow(l line, fields []string) error {
	if match := histogramsBucket().FindStringSubmatch(l.lower); match != nil {
		if buckets := p.buckets[p.histogram(match[2])]; buckets != nil {
			return buckets.addText(match[1], match[3])
		}
	}
	if p.columns == nil || strings.ContainsFunc(fields[0], isNotDigit) {
		return nil
	}
	return p.row(fields[1:], func(histogram *evidence.Histogram, count string) error {
		return p.buckets[histogram].addText(fields[0], count)
	})
}

func (p *histogramsParser) end() error {
	for histogram, buckets := range p.buckets {
		*histogram = buckets.histogram()
	}
	// A maximum below the 99th percentile has lost digits.
	cells := p.stats.PartitionCells
	if p.buckets == nil && (!p.isWhole || p.r.unterminated && cells[100] < cells[99]) {
		return errCutShort
	}
	if p.stats.PartitionBytes[100] == 0 {
		// Some releases print zeros for a table without SSTables.
		p.stats.PartitionBytes, p.stats.PartitionCells = nil, nil
	}
	return p.r.addStats(p.name, p.stats)
}
