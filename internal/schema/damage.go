package schema

import (
	"slices"

	"github.com/sibyldb/sibyl/internal/mutation"
)

// RebuildAfterDamage returns c with all to be built again that a node's loss of some storages may have left wrong:
// those that are indexes or views, and the views of the others. If it had the only copy, they cannot be read meanwhile.
func (c *Catalog) RebuildAfterDamage(lost []mutation.StorageID, hadOneCopy bool) *Catalog {
	e := &edit{catalog: c}
	isLost := func(table *Table) bool { return slices.Contains(lost, table.Storage) }
	for family := range c.Families() {
		if !slices.ContainsFunc(lost, func(id mutation.StorageID) bool { return c.Family(id) != nil && c.Family(id).Base == family.Base }) {
			continue
		}
		e.revise(family, func(index *Index) {
			if isLost(index.Entries) {
				index.Build = Build{Ready: index.Ready && !hadOneCopy, Pending: e.newStorage()}
			}
		}, func(view *View) {
			if isLost(family.Base) || slices.ContainsFunc(view.Tables(), isLost) {
				view.Ready = view.Ready && !hadOneCopy
				e.rebuildView(view)
			}
		})
	}
	return e.catalog
}
