package input

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
)

var (
	partitionsTitle = pattern(`^processing (?:(\w+)\.(\w+)(?:-[0-9a-f]{32})?(\.\w+)?)?.*#\S+ .*uncompressed`)
	partitionsEntry = pattern(`^partition: '(.*)' \([0-9a-f]*\) .*?size: (.+?)(?:, rows: (\S+), cells: (\S+), tombstones: (\S+) \(.*)?$`)
	partitionsRow   = pattern(`^(\S+)\s+(\S+ ?[a-z]*b)(?:\s+\S+\s+(\S+)\s+\S+)?$`)
)

func startsPartitions(l line) bool {
	return strings.HasPrefix(l.lower, "processing ") && partitionsTitle().MatchString(l.text)
}

// partitionsParser reads what sstablepartitions says of one SSTable: the partitions above a threshold, and a summary.
type partitionsParser struct {
	r       *reading
	sstable *sstable
	// bytes and cells are the summary's percentiles, which wait for its last row, the count of partitions.
	bytes, cells evidence.Histogram
	isWhole      bool
}

func (p *partitionsParser) read(l line) error {
	fields := strings.Fields(l.lower)
	percentile, isPercentile := percentileOf(fields[0])
	switch {
	case p.sstable == nil:
		if title := partitionsTitle().FindStringSubmatch(l.text); title[1] != "" {
			p.sstable = p.r.newSSTable(tableName(title[1], title[2]+title[3]))
		} else {
			p.sstable = p.r.sstableAt("")
		}
		p.r.found = true
	case fields[0] == "partition:":
		return p.entry(l)
	case isPercentile:
		return p.summaryRow(l, percentile)
	case fields[0] == "count" && len(fields) == 2:
		count, err := parseCount(fields[1])
		p.sstable.bytes.spread(p.bytes, count)
		p.sstable.cells.spread(p.cells, count)
		p.isWhole = true
		return err
	}
	return nil
}

func (p *partitionsParser) entry(l line) error {
	match := partitionsEntry().FindStringSubmatch(l.text)
	if match == nil || !sizeWithUnit().MatchString(match[2]) {
		return fmt.Errorf("the partition's figures cannot be read: %w", errCutShort)
	}
	return p.r.addMeasured(p.sstable.name, match[1], match[2:])
}

// addMeasured adds a partition with its size, rows, cells and tombstones. All but the size may be empty.
func (r *reading) addMeasured(name evidence.TableName, key string, figures []string) error {
	partition := evidence.Partition{Key: key}
	for i, field := range []*int64{&partition.Bytes, &partition.Rows, &partition.Cells, &partition.Tombstones} {
		if i > 0 && figures[i] == "" {
			continue
		}
		if err := parseInto(field, parseSize, figures[i]); err != nil {
			return err
		}
	}
	r.addPartition(name, partition)
	return nil
}

func (p *partitionsParser) summaryRow(l line, percentile int) error {
	match := partitionsRow().FindStringSubmatch(l.text)
	if match == nil {
		return fmt.Errorf("the summary's row cannot be read: %w", errCutShort)
	}
	size, err := parseSize(match[2])
	setKnown(&p.bytes, percentile, size)
	if err != nil || match[3] == "" {
		return err
	}
	cells, err := parseCount(match[3])
	setKnown(&p.cells, percentile, cells)
	return err
}

// spread adds a count of partitions as their percentiles describe them.
// The percentiles are buckets' bounds, and may lie above the maximum, which is exact.
func (d distribution) spread(percentiles evidence.Histogram, count float64) {
	maximum, known := percentiles[100]
	if !known || math.IsNaN(count) {
		return
	}
	var seen float64
	for _, percentile := range slices.Sorted(maps.Keys(percentiles)) {
		upTo := math.Ceil(count * float64(percentile) / 100)
		d[min(percentiles[percentile], maximum)] += upTo - seen
		seen = upTo
	}
}

func (p *partitionsParser) end() error {
	// The summary is left out for an SSTable in which no partition passes the thresholds.
	if !p.isWhole && p.bytes != nil {
		return errCutShort
	}
	return nil
}

func startsPartitionsCSV(l line) bool {
	return hasAnyPrefix(l.lower, "key", `"key"`) && strings.Contains(l.lower, "keybinary")
}

// partitionsCSVParser reads sstablepartitions --csv. The tool does not escape the quotes and commas
// in a key, the first column, so the others are counted from the end.
type partitionsCSVParser struct {
	r         *reading
	separator string
	columns   []string
}

func (p *partitionsCSVParser) read(l line) error {
	if p.columns == nil {
		// A spreadsheet may have saved it with another separator.
		p.separator = string([]rune(strings.TrimLeft(l.lower, `"key `))[:1])
		for column := range strings.SplitSeq(l.lower, p.separator) {
			p.columns = append(p.columns, letters(column))
		}
		p.r.found = true
		return nil
	}
	fields := strings.Split(l.text, p.separator)
	extra := len(fields) - len(p.columns)
	switch {
	case len(fields) == 1 && !p.r.unterminated, strings.Trim(l.text, p.separator+`" `) == "":
		return nil
	case extra < 0:
		return fmt.Errorf("the row has %d fields for %d columns; the output may be cut short", len(fields), len(p.columns))
	}
	field := func(column string) string {
		if i := slices.Index(p.columns, column); i > 0 {
			return strings.Trim(fields[extra+i], `" `)
		}
		return ""
	}
	name, _ := tableName(field("keyspace"), strings.TrimSuffix(field("table")+"."+strings.TrimPrefix(field("index"), "."), "."))
	if name.Name == "" {
		name = p.r.tableOfFile()
	}
	key := strings.Trim(strings.Join(fields[:extra+1], p.separator), `"`)
	return p.r.addMeasured(name, key, []string{field("size"), field("rowcount"), field("cellcount"), field("tombstonecount")})
}

func (*partitionsCSVParser) end() error { return nil }
