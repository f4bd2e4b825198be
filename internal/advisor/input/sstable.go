package input

import (
	"encoding/binary"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
)

// An sstable holds the figures of one SSTable, or of all that a node has for a table.
type sstable struct {
	name         evidence.TableName
	stats        *evidence.Stats
	bytes, cells distribution
	// ratios are means over the SSTables that give them.
	ratios map[evidence.Metric]mean
}

type mean struct{ sum, weight float64 }

func (r *reading) newSSTable(name evidence.TableName, isIndex bool) *sstable {
	s := &sstable{name, r.newStats(isIndex), distribution{}, distribution{}, map[evidence.Metric]mean{}}
	r.sstables = append(r.sstables, s)
	return s
}

// size estimates the uncompressed bytes, and is at least 1.
func (s *sstable) size() float64 {
	size := 1.0
	for bound, count := range s.bytes {
		size += bound * count
	}
	return size
}

// An sstableSet sums SSTables by node and table, as nodetool does.
type sstableSet map[sstableOwner]*sstable

type sstableOwner struct {
	node  string
	table evidence.TableName
}

func (set sstableSet) add(s *sstable) {
	owner := sstableOwner{s.stats.Node, s.name}
	sum := set[owner]
	if sum == nil {
		sum = &sstable{s.name, s.stats, distribution{}, distribution{}, map[evidence.Metric]mean{}}
		set[owner] = sum
	}
	for bound, count := range s.bytes {
		sum.bytes[bound] += count
	}
	for bound, count := range s.cells {
		sum.cells[bound] += count
	}
	size := s.size()
	for metric, value := range s.stats.Metrics {
		known := sum.ratios[metric]
		sum.ratios[metric] = mean{known.sum + value*size, known.weight + size}
	}
}

func (set sstableSet) addTo(facts *evidence.Evidence) {
	byNode := func(a, b sstableOwner) int { return strings.Compare(a.node, b.node) }
	for _, owner := range slices.SortedFunc(maps.Keys(set), byNode) {
		s := set[owner]
		s.stats.PartitionBytes, s.stats.PartitionCells = s.bytes.histogram(), s.cells.histogram()
		for metric, ratio := range s.ratios {
			s.stats.Metrics[metric] = ratio.sum / ratio.weight
		}
		facts.Table(s.name).AddStats(s.stats)
	}
}

var (
	// dataPath matches KEYSPACE/TABLE-ID/FILE, also in a snapshot or an index's folder.
	dataPath = pattern(`(\w+)/(\w+)-[0-9a-f]{32}/(?:snapshots/[^/]+/|backups/)?(?:(\.\w+)/)?[^/]+$`)
	// oldDataName matches the names that SSTables had before Cassandra 2.2.
	oldDataName = pattern(`(?:^|/)(\w+)-(\w+)(\.\w+)?-(?:tmp-)?[h-k][a-z]-\d+[^/]*$`)
	// plainDataPath matches the folders of tables that were created before Cassandra 2.1.
	plainDataPath = pattern(`/(?:data|sstable-statistics)/(\w+)/(\w+)/(?:(\.\w+)/)?[a-z]{2}-[^/]+$`)
)

// sstableAt starts an SSTable of the table that its path names, or else the path of the file in hand.
func (r *reading) sstableAt(file string) *sstable {
	for _, candidate := range []string{file, r.name} {
		candidate = strings.ReplaceAll(candidate, `\`, "/")
		for _, layout := range []func() *regexp.Regexp{dataPath, oldDataName, plainDataPath} {
			if match := layout().FindStringSubmatch(candidate); match != nil {
				return r.newSSTable(tableName(match[1], match[2]+match[3]))
			}
		}
	}
	return r.newSSTable(r.tableOfFile(), false)
}

// statisticsComponent reads an SSTable's Statistics.db, which ds-collector copies as it is. All is big-endian:
//
//	file:      count:4 [checksum:4, from Cassandra 4.0] count*(type:4 offset:4) ...
//	type 2:    histogram of partition bytes, histogram of cells, ...
//	histogram: count:4 count*(upper bound of the bucket before:8 partitions:8)
func (r *reading) statisticsComponent(text string) error {
	const statsType, types = 2, 4
	errFormat := errors.New("damaged, or not an SSTable's statistics in a known format")
	data := []byte(text)
	if len(data) < 8+8*types {
		return errFormat
	}
	contents := data[4:]
	if binary.BigEndian.Uint32(contents) >= types {
		contents = contents[4:]
	}
	for i := range min(binary.BigEndian.Uint32(data), types) {
		entry := contents[8*i:]
		offset := uint64(binary.BigEndian.Uint32(entry[4:]))
		if binary.BigEndian.Uint32(entry) != statsType || offset > uint64(len(data)) {
			continue
		}
		s := r.sstableAt(r.name)
		rest, hasBytes := s.bytes.decode(data[offset:])
		_, hasCells := s.cells.decode(rest)
		r.found = hasBytes && hasCells
	}
	if !r.found {
		return errFormat
	}
	return nil
}

func (d distribution) decode(data []byte) (rest []byte, ok bool) {
	const bucketSize, maxBuckets = 16, 256
	if len(data) < 4 {
		return nil, false
	}
	n, data := binary.BigEndian.Uint32(data), data[4:]
	if n < 2 || n > maxBuckets || len(data) < int(n)*bucketSize || binary.BigEndian.Uint64(data) != 1 {
		return nil, false
	}
	for i := range n {
		// The last bucket has no upper bound, and goes by its lower one.
		bound := binary.BigEndian.Uint64(data[min(i+1, n-1)*bucketSize:])
		count := binary.BigEndian.Uint64(data[i*bucketSize+8:])
		if bound > maxFigure || count > maxFigure {
			return nil, false
		}
		d.add(float64(bound), float64(count))
	}
	return data[n*bucketSize:], true
}
