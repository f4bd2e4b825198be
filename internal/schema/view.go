package schema

// View is a materialized view. Its Table has its own name, key, columns and options.
type View struct {
	*Table
	// Base is the name of the table that it copies, which is in the view's keyspace.
	Base string
	// AllColumns is set for SELECT *, which also takes the columns that the base gains later.
	AllColumns bool
	// Where is the CQL after WHERE.
	Where string
	Build
}

// Tables returns where its rows are written: its table, and the one that will replace that if it is being built again.
func (v *View) Tables() []*Table {
	if v.Pending == 0 || v.Pending == v.Storage {
		return []*Table{v.Table}
	}
	return []*Table{v.Table, v.storedIn(v.Pending)}
}

// KeyColumn returns the column of the base that is in the view's primary key but not in its own, or nil.
func (v *View) KeyColumn(base *Table) *Column {
	if added := base.outsideKey(v.key()); len(added) > 0 {
		return base.Column(added[0].Name)
	}
	return nil
}
