package live

import (
	"bytes"
	"context"
	"fmt"
	"math/big"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/schema"
)

const (
	// ringParts is how many places on the ring a sample is taken from.
	ringParts = 16
	// rowsPerPartition keeps a wide partition from filling the sample.
	rowsPerPartition = 8
	// maxSampleBytes ends a table's sample early if its rows are large.
	maxSampleBytes = 16 * mebibyte
)

// sampler takes a table's sample, one part of the ring a step.
type sampler struct {
	*subject
	cursor  cursor
	tallies []tally
	// part is the next part of the ring, and last the token of the last row.
	part int
	last []byte
	// rows and bytes are the sample's size, and partitionRows the rows taken from the last partition.
	rows, bytes, partitionRows int
	// anyRows lifts rowsPerPartition, and skipped is set when that may have left rows out.
	anyRows, skipped bool
}

func newSampler(t *subject) *sampler {
	s := &sampler{subject: t}
	for _, c := range t.columns {
		s.tallies = append(s.tallies, tally{column: c})
	}
	return s
}

func (p *sampler) step(ctx context.Context, s *survey) (float64, error) {
	wanted := s.budget.limits.SampleRows
	parts := min(ringParts, wanted)
	limit, before := (wanted-p.rows)/(parts-p.part), p.rows
	p.cursor.restart(p.statement(s.ring.start(p.part, parts), limit))
	for !p.cursor.done && p.bytes < maxSampleBytes {
		err := s.nextPage(ctx, &p.cursor, p.add)
		if isUnknown(err) && !p.anyRows {
			// PER PARTITION LIMIT came with Cassandra 3.6.
			return p.startAgain(), nil
		}
		if err != nil {
			return 0, err
		}
	}
	p.part++
	switch isRingEnd := p.rows-before < limit; {
	case p.bytes >= maxSampleBytes:
		return 1, nil
	case isRingEnd && p.skipped && p.rows < wanted/2:
		// There are too few partitions to fill the sample.
		return p.startAgain(), nil
	case isRingEnd:
		return 1, nil
	}
	return float64(p.part) / float64(parts), nil
}

// statement has no upper bound, so a small table takes a request or two, not one for each part.
func (p *sampler) statement(start *big.Int, limit int) string {
	text := p.selectFrom(p.columns)
	if p.last != nil {
		if last := cql.DecodeVarint(p.last); last.Cmp(start) > 0 {
			start = last
		}
		text += fmt.Sprintf(" WHERE %s > %s", p.token, start)
	}
	if !p.anyRows && len(p.columnsOf(schema.Clustering)) > 0 {
		text += fmt.Sprintf(" PER PARTITION LIMIT %d", rowsPerPartition)
	}
	return fmt.Sprintf("%s LIMIT %d", text, limit)
}

func (p *sampler) startAgain() (done float64) {
	*p = *newSampler(p.subject)
	p.anyRows = true
	return 0
}

func (p *sampler) add(values [][]byte) {
	if !bytes.Equal(values[0], p.last) {
		p.last, p.partitionRows = bytes.Clone(values[0]), 0
	}
	p.rows++
	p.partitionRows++
	p.skipped = p.skipped || !p.anyRows && p.partitionRows == rowsPerPartition
	for i, value := range values[1:] {
		p.bytes += len(value)
		if t := &p.tallies[i]; p.partitionRows == 1 || t.isPerRow() {
			t.add(value)
		}
	}
}

// record hands over the counts. A column with no values gets none, so that it does not read as measured.
func (p *sampler) record() {
	for i := range p.tallies {
		if t := &p.tallies[i]; t.Values > 0 || t.MaxBytes > 0 {
			sample := sampleOf(p.found, t.name)
			t.noteSize(sample.MaxBytes, sample.MaxElements)
			*sample = t.Sample
		}
	}
}
