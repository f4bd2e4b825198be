package main

import (
	"context"
	"time"
)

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
	// insert writes row i, and size gives the rows of a full table. Only a table that is filled needs them.
	insert operation
	size   func(rows int) int
	// serial is set if it must be filled one row at a time.
	serial bool
}

// use is what a workload does with its table.
type use int

const (
	// grows starts from an empty table. If the table has an insert, that is the operation.
	grows use = iota
	// reads and rewrites need a full table, and leave its rows as they were.
	reads
	rewrites
)

// workload is one kind of request, sent many times, or else a footprint.
type workload struct {
	name  string
	table *table
	use   use
	// concurrency is the number of requests in flight. In the lists, 0 leaves it to the flags.
	concurrency int
	// count is the most operations that a round has.
	count     func(rows int) int
	operation operation
	// fills is set if the next workload needs all of its rows anyway, so that it is not cut short.
	fills bool
	// verify, if set, checks what the last operation of a round wrote.
	verify operation
	// prepare, if set, runs once the table is ready.
	prepare func(*runner, context.Context) error
	// driver, if set, is the program that sends the requests in place of operation.
	driver string

	// footprint, if set, replaces the rounds. It measures the room that something takes, in a unit.
	footprint func(*runner, context.Context, *table) (float64, error)
	unit      string
}

const (
	itemColumns   = "(id bigint PRIMARY KEY, version bigint, payload blob)"
	seriesColumns = "(series bigint, step bigint, payload blob, PRIMARY KEY (series, step))"
	// derivedShare keeps the tables that have an index or a view smaller, since they are slower to fill.
	derivedShare = 4
)

var (
	items    = &table{name: "items", columns: itemColumns, insert: insertInto("items"), size: oneIn(1)}
	readings = &table{name: "readings", columns: seriesColumns, insert: insertReading, size: oneIn(1)}
	counters = &table{name: "counters", columns: "(id bigint PRIMARY KEY, hits counter)"}
	claims   = &table{name: "claims", columns: itemColumns}
	hot      = &table{name: "hot", columns: itemColumns, insert: insertHot, size: exactly(1)}
	large    = &table{name: "large", columns: itemColumns}
	batches  = &table{name: "batches", columns: seriesColumns}
	profiles = &table{name: "profiles", columns: "(id bigint PRIMARY KEY, tags map<int, bigint>)"}
	indexed  = &table{
		name: "indexed", columns: itemColumns, insert: insertInto("indexed"), size: oneIn(derivedShare),
		derived: "CREATE INDEX IF NOT EXISTS ON indexed (version){using}",
	}
	viewed = &table{
		name: "viewed", columns: itemColumns, insert: insertInto("viewed"), size: oneIn(derivedShare),
		derived: "CREATE MATERIALIZED VIEW IF NOT EXISTS by_version AS SELECT * FROM viewed WHERE version IS NOT NULL AND id IS NOT NULL PRIMARY KEY (version, id)",
	}
)

var usualWorkloads = []workload{
	diskUse("disk-users", users),
	diskUse("disk-series", measurements),
	diskUse("disk-random", randomItems),
	{name: "insert", table: items, count: items.size, operation: items.insert, verify: readItem},
	{name: "read", table: items, use: reads, count: oneIn(1), operation: anyOf(items, readItem)},
	{name: "read-absent", table: items, use: reads, count: oneIn(2), operation: readAbsentItem},
	{name: "unprepared", table: items, use: reads, count: oneIn(5), operation: readUnprepared},
	{name: "scan", table: items, use: reads, concurrency: 1, count: exactly(1), operation: scanItems},
	{name: "count", table: items, use: reads, concurrency: 1, count: exactly(1), operation: countItems},
	{name: "overwrite", table: items, use: rewrites, count: oneIn(2), operation: anyOf(items, items.insert)},
	{name: "mixed", table: items, use: rewrites, count: oneIn(2), operation: readOrWriteSkewed},
	{name: "append", table: readings, count: readings.size, operation: insertReading, verify: readReading},
	{name: "slice", table: readings, use: reads, count: oneIn(5), operation: readAnySlice(false)},
	{name: "slice-reversed", table: readings, use: reads, count: oneIn(10), operation: readAnySlice(true)},
	{name: "hot-row", table: hot, use: rewrites, count: oneIn(5), operation: useHotRow},
	{name: "collection", table: profiles, count: oneIn(5), operation: addTag, verify: readTag},
	{name: "large", table: large, count: oneIn(25), operation: insertLarge, verify: readLarge},
	{name: "batch", table: batches, count: oneIn(20), operation: insertBatch, verify: readBatch},
	{name: "counter", table: counters, count: oneIn(5), operation: increment, verify: sumCounters},
	{name: "if-not-exists", table: claims, count: oneIn(10), operation: claim, verify: readFrom("claims")},
	{name: "indexed-insert", table: indexed, count: indexed.size, operation: indexed.insert, verify: findIn("indexed")},
	{name: "index-lookup", table: indexed, use: reads, count: oneIn(10), operation: anyOf(indexed, findIn("indexed"))},
	{name: "view-insert", table: viewed, count: viewed.size, operation: viewed.insert, verify: patiently(findIn("by_version"))},
	{name: "view-read", table: viewed, use: reads, count: oneIn(4), operation: anyOf(viewed, findIn("by_version"))},
	{name: "create-table", concurrency: 1, count: exactly(createdTables), operation: createTable},
}

// oneIn counts one operation for every n rows.
func oneIn(n int) func(rows int) int { return func(rows int) int { return max(rows/n, 1) } }

func exactly(n int) func(rows int) int { return func(int) int { return n } }
