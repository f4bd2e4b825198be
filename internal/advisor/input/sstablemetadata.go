package input

import (
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
)

var (
	metadataBucket = pattern(`^(\d+)[^|]*\|\s*([^\s(]*)`)
	metadataLeader = pattern(`^\[(.*)\] (\d+)(?: \(.*\))?$`)
)

func startsMetadata(l line) bool { return strings.HasPrefix(l.lower, "sstable: ") }

// metadataParser reads what sstablemetadata says of one SSTable. Its histograms are bar charts
// from Cassandra 4.0, and one table of buckets before.
type metadataParser struct {
	r       *reading
	sstable *sstable
	// section is the label of the last heading.
	section string
	// isWhole says that the figures that every release prints have come.
	isWhole bool
	// bucketRows counts the rows of the table of buckets.
	bucketRows int
}

func (p *metadataParser) read(l line) error {
	label, value := l.labelled()
	if p.sstable == nil {
		p.sstable = p.r.sstableAt(value)
		return nil
	}
	if match := metadataLeader().FindStringSubmatch(l.text); match != nil {
		return p.leader(match[1], match[2])
	}
	switch {
	case label == "compressionratio":
		return p.ratio(evidence.CompressionRatio, value)
	case label == "estimateddroppabletombstones":
		p.isWhole, p.r.found = true, true
		return p.ratio(evidence.DroppableTombstoneRatio, value)
	case letters(l.text) == "countrowsizecellcount":
		p.section = "buckets"
	case label != "" && isNotDigit(rune(l.text[0])):
		p.section = label
	case p.section == "buckets":
		return p.bucketRow(strings.Fields(l.text))
	case p.section == "partitionsize":
		return chartRow(l, p.sstable.bytes)
	case p.section == "columncount":
		return chartRow(l, p.sstable.cells)
	}
	return nil
}

func (p *metadataParser) ratio(metric evidence.Metric, text string) error {
	if p.r.unterminated {
		return errCutShort
	}
	value, err := parseDecimal(text)
	setKnown(&p.sstable.stats.Metrics, metric, value)
	return err
}

// leader reads an entry of the lists that --scan adds.
func (p *metadataParser) leader(key, figure string) error {
	partition := evidence.Partition{Key: key}
	var field *int64
	switch p.section {
	case "widestpartitions":
		field = &partition.Rows
	case "largestpartitions":
		field = &partition.Bytes
	case "tombstoneleaders":
		field = &partition.Tombstones
	default:
		return nil
	}
	err := parseInto(field, parseCount, figure)
	p.r.addPartition(p.sstable.name, partition)
	return err
}

// bucketRow reads a bound with its counts of partitions by size and by cells. The sizes have more buckets.
func (p *metadataParser) bucketRow(fields []string) error {
	switch {
	case strings.ContainsFunc(fields[0], isNotDigit):
		return nil
	case len(fields) < 2:
		return errCutShort
	case len(fields) > 2:
		if err := p.sstable.cells.addText(fields[0], fields[2]); err != nil {
			return err
		}
	}
	p.bucketRows++
	return p.sstable.bytes.addText(fields[0], fields[1])
}

func chartRow(l line, buckets distribution) error {
	if match := metadataBucket().FindStringSubmatch(l.text); match != nil {
		return buckets.addText(match[1], match[2])
	}
	if fields := strings.Fields(l.lower); len(fields) > 1 && fields[0] == "min" {
		minimum, err := parseCount(fields[1])
		if minimum >= 0 && len(buckets) > 0 {
			buckets[minimum] += 0
		}
		return err
	}
	return nil
}

func (p *metadataParser) end() error {
	// The largest buckets come last, so a histogram that is cut understates. More always follows the charts.
	const minBucketRows = 114
	inChart := p.section == "partitionsize" || p.section == "columncount"
	if !p.isWhole || inChart || p.section == "buckets" && p.bucketRows < minBucketRows {
		return errCutShort
	}
	return nil
}
