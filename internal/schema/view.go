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
}
