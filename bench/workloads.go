package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	// payloadSize and two eight-byte columns make a row of 200 bytes.
	payloadSize = 184
	sliceRows   = 50
	// seriesRows is about how many rows a time series has.
	seriesRows    = 1000
	counterRows   = 10_000
	createdTables = 20
)

// operation is the i-th request of a workload. It fails if the answer is wrong.
type operation func(c *client, i int) error

// table is a table that workloads use.
type table struct {
	name, columns string
	// insert writes row i. Only a table that is read needs it.
	insert operation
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

var (
	items    = &table{"items", "(id bigint PRIMARY KEY, version bigint, payload blob)", insertItem}
	readings = &table{"readings", "(series bigint, step bigint, payload blob, PRIMARY KEY (series, step))", insertReading}
	counters = &table{name: "counters", columns: "(id bigint PRIMARY KEY, hits counter)"}
	claims   = &table{name: "claims", columns: "(id bigint PRIMARY KEY, version bigint, payload blob)"}
)

var workloads = []workload{
	{name: "insert", table: items, fills: true, count: oneIn(1), operation: insertItem, verify: readLastItem},
	{name: "read", table: items, reads: true, count: oneIn(1), operation: readAnyItem},
	{name: "slice", table: readings, reads: true, count: oneIn(5), operation: readAnySlice},
	{name: "counter", table: counters, count: oneIn(5), operation: increment, verify: sumCounters},
	{name: "if-not-exists", table: claims, count: oneIn(20), operation: claim},
	{name: "create-table", serial: true, count: func(int) int { return createdTables }, operation: createTable},
}

// oneIn counts one operation for every n rows.
func oneIn(n int) func(rows int) int { return func(rows int) int { return max(rows/n, 1) } }

// client sends one request at a time, and reuses its buffers.
type client struct {
	ctx      context.Context
	session  *gocql.Session
	rows     int
	expected [payloadSize]byte
	received []byte
}

// payload returns the content of row i until the next call. It does not compress,
// but follows from i, so that what is read can be checked.
func (c *client) payload(i int) []byte {
	var random rand.PCG
	random.Seed(uint64(i), uint64(i))
	for at := 0; at < payloadSize; at += 8 {
		binary.LittleEndian.PutUint64(c.expected[at:], random.Uint64())
	}
	return c.expected[:]
}

func (c *client) exec(statement string, values ...any) error {
	return c.session.Query(statement, values...).ExecContext(c.ctx)
}

func insertItem(c *client, i int) error {
	return c.exec("INSERT INTO items (id, version, payload) VALUES (?, ?, ?)", int64(i), int64(i+1), c.payload(i))
}

func readItem(c *client, i int) error {
	var version int64
	err := c.session.Query("SELECT version, payload FROM items WHERE id = ?", int64(i)).ScanContext(c.ctx, &version, &c.received)
	if err == nil && (version != int64(i+1) || !bytes.Equal(c.received, c.payload(i))) {
		return fmt.Errorf("item %d is not as it was written", i)
	}
	return err
}

func readAnyItem(c *client, _ int) error      { return readItem(c, rand.IntN(c.rows)) }
func readLastItem(c *client, count int) error { return readItem(c, count-1) }

func (c *client) seriesCount() int { return max(c.rows/seriesRows, 1) }

// insertReading appends to each series in turn, as sensors would.
func insertReading(c *client, i int) error {
	series, step := i%c.seriesCount(), i/c.seriesCount()
	return c.exec("INSERT INTO readings (series, step, payload) VALUES (?, ?, ?)", int64(series), int64(step), c.payload(i))
}

var sliceQuery = fmt.Sprint("SELECT step, payload FROM readings WHERE series = ? AND step >= ? LIMIT ", sliceRows)

func readAnySlice(c *client, _ int) error {
	series, first := rand.IntN(c.seriesCount()), rand.IntN(c.rows/c.seriesCount()-sliceRows+1)
	rows := c.session.Query(sliceQuery, int64(series), int64(first)).IterContext(c.ctx)
	var step int64
	columns := []any{&step, &c.received}
	next := first
	for rows.Scan(columns...) && step == int64(next) && bytes.Equal(c.received, c.payload(next*c.seriesCount()+series)) {
		next++
	}
	err := rows.Close()
	if err == nil && (next != first+sliceRows || rows.NumRows() != sliceRows) {
		return fmt.Errorf("the slice of series %d from step %d is wrong at step %d", series, first, next)
	}
	return err
}

func increment(c *client, i int) error {
	return c.exec("UPDATE counters SET hits = hits + 1 WHERE id = ?", int64(i%counterRows))
}

func sumCounters(c *client, count int) error {
	var sum int64
	err := c.session.Query("SELECT sum(hits) FROM counters").ScanContext(c.ctx, &sum)
	if err == nil && sum != int64(count) {
		return fmt.Errorf("the counters add up to %d after %d increments", sum, count)
	}
	return err
}

func claim(c *client, i int) error {
	const statement = "INSERT INTO claims (id, version, payload) VALUES (?, ?, ?) IF NOT EXISTS"
	applied, err := c.session.Query(statement, int64(i), int64(i+1), c.payload(i)).ScanCASContext(c.ctx, nil, nil, nil)
	if err == nil && !applied {
		return errors.New("a new row was said to exist")
	}
	return err
}

func createTable(c *client, _ int) error {
	return c.exec("CREATE TABLE t_" + uniqueName() + items.columns)
}
