package input

import (
	"fmt"
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
)

// The bounds of the partition size are read like metrics, and kept in the histogram.
const (
	minPartitionBytes evidence.Metric = 255 - iota
	maxPartitionBytes
)

// metricOf knows every release's labels, and the keys of JSON and YAML, by their letters.
// The parser is nil for a figure that no rule needs.
func metricOf(label string) (evidence.Metric, figureParser) {
	switch label {
	case "localreadcount", "readcount":
		return evidence.Reads, parseCount
	case "localwritecount", "writecount":
		return evidence.Writes, parseCount
	case "spaceusedlive", "spaceusedlivebytes":
		return evidence.LiveBytes, parseSize
	case "sstablecount":
		return evidence.SSTableCount, parseCount
	case "numberofpartitionsestimate", "numberofkeysestimate":
		return evidence.PartitionCount, parseCount
	case "compactedpartitionminimumbytes", "compactedrowminimumsize":
		return minPartitionBytes, parseSize
	case "compactedpartitionmaximumbytes", "compactedrowmaximumsize":
		return maxPartitionBytes, parseSize
	case "compactedpartitionmeanbytes", "compactedrowmeansize":
		return evidence.MeanPartitionBytes, parseSize
	case "sstablecompressionratio":
		return evidence.CompressionRatio, parseDecimal
	case "bloomfilterfalseratio":
		return evidence.BloomFalseRatio, parseDecimal
	case "bloomfilterfalsepositives":
		return evidence.BloomFalsePositives, parseCount
	case "averagetombstonesperslicelastfiveminutes":
		return evidence.MeanTombstonesPerRead, parseDecimal
	case "maximumtombstonesperslicelastfiveminutes":
		return evidence.MaxTombstonesPerRead, parseCount
	case "droppabletombstoneratio":
		return evidence.DroppableTombstoneRatio, parseDecimal
	}
	return 0, nil
}

// A statsBlock is one table's part of tablestats, in any of its formats.
type statsBlock struct {
	name  evidence.TableName
	stats *evidence.Stats
	// figures counts the labels that metricOf knows, and lastLabel is the last of any kind.
	figures   int
	lastLabel string
}

// newStatsBlock starts a table. Sorted output has no keyspace headings, and qualifies each name.
func (r *reading) newStatsBlock(keyspace, name string) *statsBlock {
	// Some releases print an index's name twice over.
	if half := name[:len(name)/2]; name == half+half && strings.Contains(half, ".") {
		name = half
	}
	table, isIndex := tableName(keyspace, name)
	if keyspace == "" {
		table, isIndex = qualifiedName(name)
	}
	return &statsBlock{name: table, stats: r.newStats(isIndex)}
}

func (b *statsBlock) set(label, text string) error {
	b.lastLabel = label
	metric, parse := metricOf(label)
	if parse == nil {
		return nil
	}
	b.figures++
	value, err := parse(text)
	switch {
	case err != nil:
		return err
	case value == 0 && isMeasuredOnDisk(metric):
	case metric == minPartitionBytes:
		setKnown(&b.stats.PartitionBytes, 0, value)
	case metric == maxPartitionBytes:
		setKnown(&b.stats.PartitionBytes, 100, value)
	default:
		setKnown(&b.stats.Metrics, metric, value)
	}
	return nil
}

// isMeasuredOnDisk reports whether 0 stands for a table that has no SSTables to measure.
func isMeasuredOnDisk(metric evidence.Metric) bool {
	return metric == minPartitionBytes || metric == maxPartitionBytes ||
		metric == evidence.MeanPartitionBytes || metric == evidence.CompressionRatio
}

// addTop adds an entry of the lists of top partitions, which came with Cassandra 4.1.
func (r *reading) addTop(name evidence.TableName, list, key, figure string) error {
	partition := evidence.Partition{Key: key}
	field, parse := &partition.Bytes, parseSize
	if strings.Contains(list, "tombstone") {
		field, parse = &partition.Tombstones, parseCount
	}
	if err := parseInto(field, parse, figure); err != nil {
		return err
	}
	r.addPartition(name, partition)
	return nil
}

var (
	statsHeading = pattern(`^(?:keyspace|table|column family)(?: \(index\))?\s*:\s*[\w."]+$`)
	topPartition = pattern(`^(.*?)\s+(\d[\d.,]*(?: ?[a-z]+)?)$`)
)

func startsTableStats(l line) bool {
	return hasAnyPrefix(l.lower, "keyspace", "table", "column family") && statsHeading().MatchString(l.text) ||
		strings.HasPrefix(l.lower, "total number of tables:")
}

// tableStatsParser reads the text of nodetool tablestats and cfstats.
type tableStatsParser struct {
	r        *reading
	keyspace string
	// block is the table in hand, and previous the one before, which shows what a whole one looks like.
	block, previous *statsBlock
	// list is the heading of the list of top partitions in hand.
	list string
}

func (p *tableStatsParser) read(l line) error {
	label, value := l.labelled()
	switch {
	case strings.HasPrefix(l.text, "-----"), label == "totalnumberoftables":
		p.keyspace = ""
		return p.flush()
	case label == "keyspace" && startsTableStats(l):
		p.keyspace = value
		return p.flush()
	case startsTableStats(l):
		err := p.flush()
		p.block = p.r.newStatsBlock(p.keyspace, value)
		return err
	case p.block == nil:
	case strings.HasPrefix(l.lower, "top partitions by"):
		p.list = l.lower
	case p.list != "" && !strings.HasPrefix(label, "sai"):
		if match := topPartition().FindStringSubmatch(l.text); match != nil {
			return p.r.addTop(p.block.name, p.list, match[1], match[2])
		}
	case label != "":
		return p.block.set(label, value)
	}
	return nil
}

func (p *tableStatsParser) flush() error {
	block := p.block
	p.block, p.list = nil, ""
	if block == nil || block.figures == 0 {
		return nil
	}
	p.previous = block
	return p.r.addStats(block.name, block.stats)
}

// end sees whether output that lacks its closing rule has been cut.
func (p *tableStatsParser) end() error {
	block := p.block
	if block == nil || block.figures == 0 && p.previous == nil {
		return nil
	}
	// Every release ends a table with its tombstones, or the oldest with the mean size.
	_, hasTombstones := block.stats.Metrics[evidence.MaxTombstonesPerRead]
	isWhole := hasTombstones || strings.Contains(block.lastLabel, "tombstone") || block.lastLabel == "compactedrowmeansize"
	if p.previous != nil {
		_, parse := metricOf(block.lastLabel)
		endsInFigure := p.r.unterminated && parse != nil && block.lastLabel != p.previous.lastLabel
		isWhole = block.figures >= p.previous.figures && !endsInFigure
	}
	switch {
	case isWhole:
	case p.r.unterminated:
		return errCutShort
	default:
		p.r.note(fmt.Sprintf("the output seems cut short: table %q lacks some figures", excerpt(block.name.Name)))
	}
	return p.flush()
}
