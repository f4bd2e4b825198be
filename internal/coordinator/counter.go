package coordinator

import (
	"bytes"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/schema"
)

// Increment is Write for counter tables. Each live cell holds an amount to add,
// under a path that keeps it apart from other amounts for its column. They are
// replaced by the new total of this node's shard.
func (c *Coordinator) Increment(request *Request, writes Writes) error {
	if level := request.Consistency; level == cql.Any || level.IsSerial() {
		return cql.Invalidf("Consistency level %s is not supported for counter tables", level)
	}
	if err := c.admit(request, writes); err != nil {
		return err
	}
	return c.replica.Update(writes.Mutations, func() error {
		for i, m := range writes.Mutations {
			if err := c.lead(request, writes.Tables[i], &m.Partition); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Coordinator) lead(request *Request, table *schema.Table, p *mutation.Partition) error {
	var stored Snapshot
	if err := c.readLocal(request, table, mutation.ReadRows(p.Key, p.Rows), &stored); err != nil {
		return err
	}
	c.addToShards(&p.Static, stored.Static)
	for i := range p.Rows {
		c.addToShards(&p.Rows[i], stored.Find(p.Rows[i].Key))
	}
	return nil
}

// addToShards replaces the amounts in row with shards. Stored is the row's live cells, or nil.
func (c *Coordinator) addToShards(row, stored *mutation.Row) {
	var cells []mutation.Cell
	for rest := row.Cells; len(rest) > 0; {
		amounts := row.Column(rest[0].Column)
		rest = rest[len(amounts):]
		if amounts[0].State == mutation.Deleted {
			cells, amounts = append(cells, amounts[0]), amounts[1:]
		}
		if len(amounts) == 0 {
			continue
		}
		shard := mutation.Cell{Version: amounts[0].Version, Column: amounts[0].Column, Path: c.self.ID[:]}
		total := mutation.CounterTotal(amounts)
		if old := findShard(stored, &shard); old != nil {
			total += cql.DecodeInt(old.Value)
			shard.Timestamp = max(shard.Timestamp, old.Timestamp+1)
		}
		shard.Value = cql.EncodeInt64(total)
		cells = append(cells, shard)
	}
	row.Cells = cells
}

func findShard(row *mutation.Row, shard *mutation.Cell) *mutation.Cell {
	if row == nil {
		return nil
	}
	cells := row.Column(shard.Column)
	for i := range cells {
		if bytes.Equal(cells[i].Path, shard.Path) {
			return &cells[i]
		}
	}
	return nil
}
