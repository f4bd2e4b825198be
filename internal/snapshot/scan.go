package snapshot

import (
	"context"
	"fmt"
	"math"

	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/wire"
)

// A batch ends once it has this much, so that its writes are done well within a timeout.
const (
	batchBytes = 256 << 10
	batchItems = 1024
)

// keepAll has nothing expire and no tombstone purged.
var keepAll = mutation.Garbage{Now: math.MinInt64, Horizon: math.MinInt64}

// Count is how much of a table was read. Rows include those that hold only tombstones.
type Count struct{ Partitions, Rows, Bytes int64 }

// Scan gives send the table's data as batches for Receiver.Write, which may be written in any order and more than once.
//
// The replicas are merged first, and what a tombstone hides is left out. Otherwise the new
// cluster could purge an old tombstone from one folder before the row that it hides came from another.
func (t *SourceTable) Scan(ctx context.Context, send func(batch []byte) error) (Count, error) {
	b := &batcher{send: send, droppedAt: map[mutation.ColumnID]mutation.Timestamp{}}
	for _, column := range t.Columns {
		if !column.isKey() {
			b.droppedAt[column.ID] = column.DroppedAt
		}
	}
	for _, p := range t.pieces {
		for read := mutation.Scan(t.Storage, p.TokenRange); ; {
			if err := ctx.Err(); err != nil {
				return b.Count, err
			}
			partitions, next, err := mergedPage(read, p.folders)
			if err == nil {
				err = read.Replay(partitions, b)
			}
			if err != nil {
				return b.Count, err
			}
			if read.Resume = next; next == nil {
				break
			}
		}
	}
	err := b.flush()
	return b.Count, err
}

// mergedPage reads as far as the folder whose page ends first.
func mergedPage(read mutation.Read, folders []*folder) (_ []*mutation.Partition, next *mutation.Position, err error) {
	request := mutation.PageRequest{Read: read, Garbage: keepAll, Items: batchItems}
	pages := make([]mutation.Page, len(folders))
	for i, f := range folders {
		if pages[i], err = f.page(&request); err != nil {
			return nil, nil, err
		}
		request.Until = pages[i].Next
	}
	var all []*mutation.Partition
	for i, page := range pages {
		if read.Compare(page.Next, request.Until) != 0 {
			if page, err = folders[i].page(&request); err != nil {
				return nil, nil, err
			}
		}
		partitions, err := page.Partitions()
		if err != nil {
			return nil, nil, err
		}
		all = append(all, partitions...)
	}
	return mutation.Merge(all), request.Until, nil
}

func (f *folder) page(request *mutation.PageRequest) (mutation.Page, error) {
	page, err := request.Page(f.Read)
	if err != nil {
		return page, fmt.Errorf("snapshot %s is damaged: %w", f.path, err)
	}
	return page, nil
}

// batcher is the Visitor that cuts merged pages into batches: mutations, each after its length.
type batcher struct {
	send func([]byte) error
	// droppedAt has the columns that the table has.
	droppedAt map[mutation.ColumnID]mutation.Timestamp
	Count

	batch wire.Encoder
	// open is the part of the present partition that is not in batch yet. Bytes and items count both.
	open         mutation.Mutation
	bytes, items int

	deletion mutation.Version
	cover    mutation.RangeTombstone
}

func (b *batcher) Begin(key mutation.Key, deletion mutation.Version, static *mutation.Row) error {
	if b.Partitions == 0 || key.Compare(b.open.Key) != 0 {
		b.Partitions++
	}
	b.open.Partition, b.deletion, b.cover = mutation.Partition{Key: key, Deletion: deletion}, deletion, mutation.RangeTombstone{}
	b.clean(static, deletion)
	return b.addInParts(*static, func(part mutation.Row) { b.open.Static.Absorb(&part) })
}

func (b *batcher) Range(tombstone mutation.RangeTombstone) error {
	b.cover, b.open.Ranges = tombstone, append(b.open.Ranges, tombstone)
	return b.grow(len(tombstone.Start) + len(tombstone.End))
}

func (b *batcher) Row(row *mutation.Row) error {
	if b.clean(row, b.cover.Over(row.Key, b.deletion)); row.IsEmpty() {
		return nil
	}
	b.Rows, b.items = b.Rows+1, b.items+1
	return b.addInParts(*row, func(part mutation.Row) { b.open.Rows = append(b.open.Rows, part) })
}

func (b *batcher) End() error {
	b.closeMutation()
	return b.grow(0)
}

func (b *batcher) clean(row *mutation.Row, under mutation.Version) {
	row.Shadow(under)
	row.Filter(func(cell *mutation.Cell) bool {
		droppedAt, exists := b.droppedAt[cell.Column]
		return exists && cell.Timestamp > droppedAt
	})
}

// addInParts adds a row, in several parts if it is large: a collection can grow beyond what one request holds.
func (b *batcher) addInParts(row mutation.Row, add func(mutation.Row)) error {
	for rest := row.Cells; ; {
		count, size := 0, 2*len(row.Key)
		for ; count < len(rest) && size < batchBytes+2*len(row.Key); count++ {
			size += len(rest[count].Path) + len(rest[count].Element) + len(rest[count].Value) + 1
		}
		row.Cells, rest = rest[:count], rest[count:]
		add(row)
		if err := b.grow(size); err != nil || len(rest) == 0 {
			return err
		}
	}
}

func (b *batcher) grow(size int) error {
	if b.bytes += size; b.bytes >= batchBytes || b.items >= batchItems {
		return b.flush()
	}
	return nil
}

func (b *batcher) closeMutation() {
	if !b.open.IsEmpty() {
		b.batch.Nested(b.open.Append)
		b.bytes, b.items = len(b.batch.Data), b.items+1
	}
	b.open.Partition = mutation.Partition{Key: b.open.Key}
}

func (b *batcher) flush() error {
	b.closeMutation()
	batch := b.batch.Data
	if b.batch.Data, b.bytes, b.items = nil, 0, 0; len(batch) == 0 {
		return nil
	}
	b.Bytes += int64(len(batch))
	return b.send(batch)
}
