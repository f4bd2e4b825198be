package syntax

// IndexTarget is a column of an index. Function is keys, values, entries or full, or empty.
type IndexTarget struct {
	Span
	Column   Name
	Function string
}

// CreateIndex is CREATE [CUSTOM] INDEX. Name.Text is empty where it was left out.
type CreateIndex struct {
	Span
	Custom, IfNotExists bool
	Name                Name
	Table               QualifiedName
	// Partition is the key in ScyllaDB's local form, ON table ((key), column).
	Partition []Name
	Targets   []IndexTarget
	// Class is the string after USING, or nil.
	Class   *Literal
	Options []Option
}

// CreateView is CREATE MATERIALIZED VIEW. Selectors is empty for *.
type CreateView struct {
	Span
	IfNotExists bool
	Name, Base  QualifiedName
	Selectors   []Selector
	// SelectorTexts has each of Selectors as it was written.
	SelectorTexts []string
	Where         []Relation
	// WhereText is Where as it was written, and Markers counts the bind markers in the statement.
	WhereText string
	Markers   int
	Key       PrimaryKey
	TableOptions
}

// AlterView is ALTER MATERIALIZED VIEW.
type AlterView struct {
	Span
	IfExists bool
	Name     QualifiedName
	Options  []Option
}

// SearchAction is what a SearchIndex statement does.
type SearchAction uint8

// The actions. TuneSearch is any that leaves the indexed columns alone, such as RELOAD or ALTER ... CONFIG.
const (
	CreateSearch SearchAction = iota
	DropSearch
	AddSearchField
	DropSearchField
	TuneSearch
)

// SearchIndex is one of DSE's SEARCH INDEX statements. Solr's own settings in it are not read.
type SearchIndex struct {
	Span
	Action      SearchAction
	IfNotExists bool
	Table       QualifiedName
	// Columns are those that it indexes, adds or drops. A new index without any takes all but Excluded.
	Columns, Excluded []Name
}

func (*CreateIndex) statement() {}
func (*CreateView) statement()  {}
func (*AlterView) statement()   {}
func (*SearchIndex) statement() {}

func (*CreateIndex) schemaChange() {}
func (*CreateView) schemaChange()  {}
func (*AlterView) schemaChange()   {}
