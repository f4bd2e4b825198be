package mutation

// Garbage says which stored data no read can return any more, and no merge needs.
type Garbage struct {
	Now Seconds
	// Horizon is the time before which tombstones have done their work.
	Horizon Seconds
}

// Purges reports whether v is a tombstone, or expired data, that is old enough to forget.
func (g Garbage) Purges(v Version) bool {
	v = g.Settle(v)
	return v.State == Deleted && v.Time < g.Horizon
}

// Settle gives expired data the version of a tombstone: it still hides older writes, but needs no value.
func (g Garbage) Settle(v Version) Version {
	if v.State == Expiring && !v.IsLive(g.Now) {
		return Tombstone(v.Timestamp, v.Time-Seconds(v.TTL))
	}
	return v
}

// Clean removes the garbage from a row that lies under a deletion, and reports whether there was any.
func (g Garbage) Clean(row *Row, under Version) (changed bool) {
	if key := row.KeyCell(); key != nil {
		if row.IsRetracted() && g.Purges(row.Marker) || !row.IsRetracted() && g.Purges(key.Version) {
			*row = Row{Key: row.Key, Cells: row.Cells[:0]}
			return true
		} else if row.IsRetracted() {
			return false
		}
	}
	marker, deletion, cells := row.Marker, row.Deletion, len(row.Cells)
	row.Shadow(under)
	if g.Purges(row.Marker) {
		row.Marker = Version{}
	}
	if g.Purges(row.Deletion) {
		row.Deletion = Version{}
	}
	row.Filter(func(cell *Cell) bool {
		if cell.State == Live {
			return true
		}
		if settled := g.Settle(cell.Version); settled != cell.Version {
			cell.Version, cell.Element, cell.Value, changed = settled, nil, nil, true
		}
		return !g.Purges(cell.Version)
	})
	return changed || row.Marker != marker || row.Deletion != deletion || len(row.Cells) != cells
}
