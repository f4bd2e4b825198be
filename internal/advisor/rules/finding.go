package rules

import "github.com/sibyldb/sibyl/internal/advisor/design"

// Level is how serious a finding is.
type Level uint8

// The levels, least serious first.
const (
	Info Level = iota
	Warning
	Error
)

func (l Level) String() string { return [...]string{"info", "warning", "error"}[l] }

// when returns l if the case is serious, and otherwise the level below it.
func (l Level) when(serious bool) Level {
	if serious {
		return l
	}
	return l - 1
}

// Finding is one thing that a rule found.
type Finding struct {
	Rule  *Rule
	Level Level
	// Object is keyspace, keyspace.table or keyspace.table.column.
	Object string
	// Source is the CQL to underline. File and Line are those of Source or, without one, of the measurement.
	Source design.Source
	File   string
	Line   int
	// Message says what is wrong here, with the measured figure. Remedy says what to do about it.
	Message, Remedy string
	// Fix is corrected CQL that runs as it stands, with any other steps in comments. It may be empty.
	Fix string
}

// Review is the outcome of running the rules.
type Review struct {
	// Findings come most serious first, with those of one rule and level together.
	Findings []Finding
	// Unchecked are the rules that lacked their evidence.
	Unchecked []Unchecked
	// Silenced counts the findings that a comment or the settings left out.
	Silenced int
	// Routes has an entry for each of the design's queries, and Estimates one for each table with a row count.
	Routes    []Route
	Estimates []Estimate
}

// Unchecked is a rule that could not run, and the command that would supply what it needs.
type Unchecked struct {
	Rule    *Rule
	Command string
}

// Route says how a query is served.
type Route struct {
	Query *design.Query
	// Table is the table, view or index that serves it, or empty.
	Table string
	// Partitions is how many it touches, in words: "1", "3", "one for each value" or "all".
	Partitions string
}

// Estimate is the size of a partition with a given number of rows.
type Estimate struct {
	Table              string
	Rows, Cells, Bytes int64
	// Advice suggests a bucket, if one is needed.
	Advice string
}
