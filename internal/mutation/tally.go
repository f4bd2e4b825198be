package mutation

// Tally counts what a Visitor is given. Set Now, and pass on each call before anything changes its rows.
type Tally struct {
	Now Seconds
	// Rows counts those stored, and LiveRows those that a query would return.
	Rows, LiveRows, Cells int64
	// Tombstones counts the deletions of partitions, ranges, rows and cells, and the cells that have expired.
	Tombstones int64

	deletion Version
	cover    RangeTombstone
}

// Begin counts the head of a partition.
func (t *Tally) Begin(deletion Version, static *Row) {
	t.Resume(deletion)
	if deletion.Exists() {
		t.Tombstones++
	}
	t.countCells(static, deletion)
}

// Resume goes on with a partition whose head was counted before.
func (t *Tally) Resume(deletion Version) { t.deletion, t.cover = deletion, RangeTombstone{} }

// Range counts a range tombstone.
func (t *Tally) Range(tombstone RangeTombstone) {
	t.cover = tombstone
	t.Tombstones++
}

// Row counts a row.
func (t *Tally) Row(row *Row) {
	t.Rows++
	under := t.cover.Over(row.Key, t.deletion)
	isLive := t.countCells(row, under) || row.Marker.IsLive(t.Now) && !under.Shadows(row.Marker)
	if isLive {
		t.LiveRows++
	}
	// A row that was only a key leaves nothing but its expired marker.
	if row.Deletion.Exists() || len(row.Cells) == 0 && !row.Marker.IsLive(t.Now) {
		t.Tombstones++
	}
}

func (t *Tally) countCells(row *Row, under Version) (anyLive bool) {
	t.Cells += int64(len(row.Cells))
	for i := range row.Cells {
		if version := row.Cells[i].Version; !version.IsLive(t.Now) {
			t.Tombstones++
		} else if !under.Shadows(version) {
			anyLive = true
		}
	}
	return anyLive
}
