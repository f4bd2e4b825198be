package main

import "time"

const (
	// payloadSize and two eight-byte columns make a row of 200 bytes.
	payloadSize = 184
	largeSize   = 10 << 10
	sliceRows   = 50
	batchRows   = 10
	// seriesRows is about how many rows a time series has.
	seriesRows    = 1000
	counterRows   = 10_000
	createdTables = 20
	// viewPatience is how long a view may lag.
	viewPatience = time.Minute
)

// operation is the i-th request of a workload. It fails if the answer is wrong.
type operation func(c *client, i int) error

// table is a table that workloads use.
type table struct {
	name, columns string
	// derived creates its index or view, if it has one. {using} stands for the server's kind of index.
	derived string
	// insert writes row i, of one for every share of the rows. Only a table that is read needs them.
	insert operation
	share  int
}

// workload is one kind of request, sent many times.
type workload struct {
	name  string
	table *table
	// reads is set if the table must be full first; otherwise it is emptied before each round.
	// fills is set if a round leaves it full, and serial if requests go one at a time.
	reads, fills, serial bool
	count                func(rows int) int
	operation            operation
	// verify, if set, checks the table after a round of count operations.
	verify func(c *client, count int) error
}

const (
	itemColumns   = "(id bigint PRIMARY KEY, version bigint, payload blob)"
	seriesColumns = "(series bigint, step bigint, payload blob, PRIMARY KEY (series, step))"
	// derivedShare keeps the tables that have an index or a view smaller, since they are slower to fill.
	derivedShare = 4
)

var (
	items    = &table{name: "items", columns: itemColumns, insert: insertInto("items"), share: 1}
	readings = &table{name: "readings", columns: seriesColumns, insert: insertReading, share: 1}
	counters = &table{name: "counters", columns: "(id bigint PRIMARY KEY, hits counter)"}
	claims   = &table{name: "claims", columns: itemColumns}
	hot      = &table{name: "hot", columns: itemColumns}
	large    = &table{name: "large", columns: itemColumns}
	batches  = &table{name: "batches", columns: seriesColumns}
	profiles = &table{name: "profiles", columns: "(id bigint PRIMARY KEY, tags map<int, bigint>)"}
	indexed  = &table{
		name: "indexed", columns: itemColumns, insert: insertInto("indexed"), share: derivedShare,
		derived: "CREATE INDEX IF NOT EXISTS ON indexed (version){using}",
	}
	viewed = &table{
		name: "viewed", columns: itemColumns, insert: insertInto("viewed"), share: derivedShare,
		derived: "CREATE MATERIALIZED VIEW IF NOT EXISTS by_version AS SELECT * FROM viewed WHERE version IS NOT NULL AND id IS NOT NULL PRIMARY KEY (version, id)",
	}
)

var workloads = []workload{
	{name: "insert", table: items, fills: true, count: oneIn(1), operation: items.insert, verify: readLastItem},
	{name: "read", table: items, reads: true, count: oneIn(1), operation: readAnyItem},
	{name: "read-absent", table: items, reads: true, count: oneIn(2), operation: readAbsentItem},
	{name: "unprepared", table: items, reads: true, count: oneIn(20), operation: readUnprepared},
	{name: "scan", table: items, reads: true, serial: true, count: exactly(1), operation: scanItems},
	{name: "count", table: items, reads: true, serial: true, count: exactly(1), operation: countItems},
	{name: "overwrite", table: items, reads: true, count: oneIn(2), operation: overwriteAnyItem},
	{name: "mixed", table: items, reads: true, count: oneIn(2), operation: readOrWriteSkewed},
	{name: "append", table: readings, fills: true, count: oneIn(1), operation: insertReading},
	{name: "slice", table: readings, reads: true, count: oneIn(5), operation: readAnySlice(false)},
	{name: "slice-reversed", table: readings, reads: true, count: oneIn(10), operation: readAnySlice(true)},
	{name: "hot-row", table: hot, count: oneIn(5), operation: useHotRow},
	{name: "collection", table: profiles, count: oneIn(5), operation: addTag},
	{name: "large", table: large, count: oneIn(25), operation: insertLarge},
	{name: "batch", table: batches, count: oneIn(20), operation: insertBatch},
	{name: "counter", table: counters, count: oneIn(5), operation: increment, verify: sumCounters},
	{name: "if-not-exists", table: claims, count: oneIn(20), operation: claim},
	{name: "indexed-insert", table: indexed, fills: true, count: oneIn(derivedShare), operation: indexed.insert},
	{name: "index-lookup", table: indexed, reads: true, count: oneIn(10), operation: findAnyIn("indexed")},
	{name: "view-insert", table: viewed, fills: true, count: oneIn(derivedShare), operation: viewed.insert, verify: awaitView},
	{name: "view-read", table: viewed, reads: true, count: oneIn(4), operation: findAnyIn("by_version")},
	{name: "create-table", serial: true, count: exactly(createdTables), operation: createTable},
}

// oneIn counts one operation for every n rows.
func oneIn(n int) func(rows int) int { return func(rows int) int { return max(rows/n, 1) } }

func exactly(n int) func(rows int) int { return func(int) int { return n } }
