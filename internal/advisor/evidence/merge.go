package evidence

import (
	"cmp"
	"slices"
)

// maxPartitions is how many partitions a table keeps for each way of being the worst.
const maxPartitions = 5

// maxBatches is how many batches are kept, over all tables.
const maxBatches = 1000

// Table returns the entry for a name, adding an empty one if there is none.
func (e *Evidence) Table(name TableName) *Table {
	table := e.Tables[name]
	if table == nil {
		if e.Tables == nil {
			e.Tables = map[TableName]*Table{}
		}
		table = &Table{}
		e.Tables[name] = table
	}
	return table
}

// AddNode adds a node, unless one with its address is known. Then it fills in what that one lacks.
func (e *Evidence) AddNode(node Node) {
	i := slices.IndexFunc(e.Nodes, func(known Node) bool { return known.Address == node.Address })
	if i < 0 {
		e.Nodes = append(e.Nodes, node)
		return
	}
	known := &e.Nodes[i]
	known.Tokens = cmp.Or(known.Tokens, node.Tokens)
	known.LoadBytes = cmp.Or(known.LoadBytes, node.LoadBytes)
}

// AddPartition merges a partition with what is known of its key. The table keeps only the few worst
// by each of size, rows, cells and tombstones, largest first.
func (t *Table) AddPartition(p Partition) {
	if i := slices.IndexFunc(t.Partitions, func(known Partition) bool { return known.Key == p.Key }); i >= 0 {
		known := &t.Partitions[i]
		if comparePartitions(p, *known) > 0 {
			known.Origin = p.Origin
		}
		known.Bytes, known.Rows = max(known.Bytes, p.Bytes), max(known.Rows, p.Rows)
		known.Cells, known.Tombstones = max(known.Cells, p.Cells), max(known.Tombstones, p.Tombstones)
	} else {
		t.Partitions = append(t.Partitions, p)
	}
	slices.SortStableFunc(t.Partitions, func(a, b Partition) int { return comparePartitions(b, a) })
	for i := len(t.Partitions) - 1; i >= maxPartitions; i-- {
		if !t.isAmongWorst(i) {
			t.Partitions = slices.Delete(t.Partitions, i, i+1)
		}
	}
}

func (p Partition) figures() [4]int64 { return [...]int64{p.Bytes, p.Rows, p.Cells, p.Tombstones} }

func comparePartitions(a, b Partition) int {
	x, y := a.figures(), b.figures()
	return slices.Compare(x[:], y[:])
}

func (t *Table) isAmongWorst(i int) bool {
	for figure, value := range t.Partitions[i].figures() {
		worse := 0
		for j, other := range t.Partitions {
			if v := other.figures()[figure]; v > value || v == value && j < i {
				worse++
			}
		}
		if value > 0 && worse < maxPartitions {
			return true
		}
	}
	return false
}

// AddBatch keeps, for each set of tables, the largest batch and the one over the most partitions.
func (e *Evidence) AddBatch(batch Batch) {
	for i, known := range e.Batches {
		if (known.Bytes > 0) == (batch.Bytes > 0) && slices.Equal(known.Tables, batch.Tables) {
			if batch.Bytes > known.Bytes || batch.Partitions > known.Partitions {
				e.Batches[i] = batch
			}
			return
		}
	}
	if len(e.Batches) < maxBatches {
		e.Batches = append(e.Batches, batch)
	}
}

// AddSearchIndex merges an index with what is known of its table's, keeping the figures of the node where it is largest.
func (e *Evidence) AddSearchIndex(index SearchIndex) {
	i := slices.IndexFunc(e.SearchIndexes, func(known SearchIndex) bool { return known.Table == index.Table })
	if i < 0 {
		e.SearchIndexes = append(e.SearchIndexes, index)
		return
	}
	known := &e.SearchIndexes[i]
	if known.Columns == nil && index.Columns != nil {
		known.Origin, known.Columns = index.Origin, index.Columns
	}
	known.Bytes, known.Documents = max(known.Bytes, index.Bytes), max(known.Documents, index.Documents)
}
