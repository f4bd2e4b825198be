package input

import (
	"cmp"
	"encoding/csv"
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

// csvHeader finds the separator too, which a spreadsheet may have changed.
var csvHeader = pattern(`^"?key"? *([,;|\t]) *"?key[ _]?binary`)

func startsPartitionsCSV(l line) bool {
	return hasAnyPrefix(l.lower, "key", `"key"`) && csvHeader().MatchString(l.text)
}

// partitionsCSVParser reads sstablepartitions --csv.
type partitionsCSVParser struct {
	r         *reading
	separator string
	columns   []string
}

func (p *partitionsCSVParser) read(l line) error {
	if p.columns == nil {
		p.separator = csvHeader().FindStringSubmatch(l.text)[1]
		for column := range strings.SplitSeq(l.lower, p.separator) {
			p.columns = append(p.columns, letters(column))
		}
		p.r.found = true
		return nil
	}
	fields := p.split(l.text)
	switch {
	case len(fields) == 1 && !p.r.unterminated, strings.Trim(l.text, p.separator+`" `) == "":
		return nil
	case len(fields) < len(p.columns):
		return fmt.Errorf("the row has %d fields for %d columns; the output may be cut short", len(fields), len(p.columns))
	}
	field := func(column string) string {
		if i := slices.Index(p.columns, column); i > 0 {
			return strings.Trim(fields[i], `" `)
		}
		return ""
	}
	if field("keybinary") == "" && field("table") == "" {
		return nil // A spreadsheet's row of totals.
	}
	name, _ := tableName(field("keyspace"), cmp.Or(strings.Trim(field("index"), "."), strings.Trim(field("table"), ".")))
	if name.Name == "" {
		name = p.r.tableOfFile()
	}
	return p.r.addMeasured(name, fields[0], []string{field("size"), field("rowcount"), field("cellcount"), field("tombstonecount")})
}

// split reads a row as CSV if it is that. The tool itself does not escape the quotes and commas
// in a key, the first column, so then the others are counted from the end.
func (p *partitionsCSVParser) split(row string) []string {
	reader := csv.NewReader(strings.NewReader(row))
	reader.Comma, reader.FieldsPerRecord = rune(p.separator[0]), len(p.columns)
	if fields, err := reader.Read(); err == nil {
		return fields
	}
	fields := strings.Split(row, p.separator)
	inKey := max(1, len(fields)-len(p.columns)+1)
	key := strings.Trim(strings.Join(fields[:inKey], p.separator), `"`)
	return append([]string{key}, fields[inKey:]...)
}

func (p *partitionsCSVParser) end() error {
	if len(p.r.facts.Tables) == 0 {
		p.r.note("it lists no partitions: either none passes the tool's thresholds, or the output is cut short")
	}
	return nil
}
