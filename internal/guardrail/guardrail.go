// Package guardrail warns of, or refuses, requests of a size that harms a cluster. Its names and phrases are Cassandra's.
package guardrail

import (
	"cmp"
	"fmt"
	"math"
)

// Off is the value of a threshold that nothing exceeds.
const Off = math.MaxInt64

// Thresholds are the most that passes without a warning, and the most that passes at all. Sizes are in bytes.
// One that is zero takes its default.
type Thresholds struct {
	// For one value in a write, a frozen collection included.
	ColumnValueSizeWarn, ColumnValueSizeFail int64
	// For what one write adds to a collection that is not frozen.
	CollectionSizeWarn, CollectionSizeFail         int64
	ItemsPerCollectionWarn, ItemsPerCollectionFail int64
	// For a batch that writes to several partitions.
	BatchSizeWarn, BatchSizeFail      int64
	UnloggedBatchAcrossPartitionsWarn int64
	// TombstoneWarn is for the deleted and expired data that one page of a read passes over.
	TombstoneWarn int64
	// PartitionSizeWarn is for all that a replica stores of a partition. The warning goes to that node's log.
	PartitionSizeWarn int64
}

// Setting describes one of the Thresholds.
type Setting struct {
	// Name is its key in cassandra.yaml.
	Name    string
	Value   *int64
	Default int64
	IsSize  bool
	Usage   string
}

// Settings lists t's fields.
func (t *Thresholds) Settings() []Setting {
	const warn, fail = "warn of ", "refuse "
	const value, collection, items, batch = "a larger value", "a write of more to one collection", "a write of more items to one collection", "a larger batch for several partitions"
	return []Setting{
		{"column_value_size_warn_threshold", &t.ColumnValueSizeWarn, 1 << 20, true, warn + value},
		{"column_value_size_fail_threshold", &t.ColumnValueSizeFail, Off, true, fail + value},
		{"collection_size_warn_threshold", &t.CollectionSizeWarn, 1 << 20, true, warn + collection},
		{"collection_size_fail_threshold", &t.CollectionSizeFail, Off, true, fail + collection},
		{"items_per_collection_warn_threshold", &t.ItemsPerCollectionWarn, 10_000, false, warn + items},
		{"items_per_collection_fail_threshold", &t.ItemsPerCollectionFail, Off, false, fail + items},
		{"batch_size_warn_threshold", &t.BatchSizeWarn, 5 << 10, true, warn + batch},
		{"batch_size_fail_threshold", &t.BatchSizeFail, 50 << 10, true, fail + batch},
		{"unlogged_batch_across_partitions_warn_threshold", &t.UnloggedBatchAcrossPartitionsWarn, 10, false, warn + "an unlogged batch for more partitions"},
		{"tombstone_warn_threshold", &t.TombstoneWarn, 1000, false, warn + "a page of a read that passes over more tombstones"},
		{"partition_size_warn_threshold", &t.PartitionSizeWarn, 100 << 20, true, "log a warning for a larger partition"},
	}
}

// Complete fills in the defaults, and checks the rest.
func (t *Thresholds) Complete() error {
	for _, setting := range t.Settings() {
		if *setting.Value = cmp.Or(*setting.Value, setting.Default); *setting.Value < 0 {
			return fmt.Errorf("%s cannot be negative", setting.Name)
		}
	}
	return nil
}
