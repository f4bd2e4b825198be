package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

const (
	// wideSize makes a million rows a gigabyte.
	wideSize   = 1000
	narrowRows = 10
	// tableShare makes 2,000 tables of a million rows.
	tableShare = 500
)

var (
	wide, readWide     = partitionedTable("wide", math.MaxInt)
	narrow, readNarrow = partitionedTable("narrow", narrowRows)

	queue = &table{name: "queue", columns: seriesColumns, insert: passThroughQueue, size: oneIn(1)}
	// manyTables is itself empty. Each of its rows stands for a table that has been written and read.
	manyTables = &table{name: "many", columns: itemColumns, insert: addTable, size: oneIn(tableShare), serial: true}
)

var growthWorkloads = []workload{
	{name: "read-narrow", table: narrow, use: reads, count: oneIn(5), operation: anyOf(narrow, readNarrow)},
	{name: "read-wide", table: wide, use: reads, count: oneIn(5), operation: anyOf(wide, readWide)},
	{name: "queue-head", table: queue, use: reads, concurrency: 1, count: oneIn(50), operation: readQueueHead},
	{name: "queue-swept", table: queue, use: reads, concurrency: 1, count: oneIn(50), operation: readQueueHead, prepare: (*runner).sweepQueue},
	{name: "tables", table: manyTables, footprint: (*runner).memoryPerRow, unit: "KB of memory for each table"},
	{name: "insert-spread", table: manyTables, use: rewrites, count: oneIn(1), operation: insertSpread, verify: readSpread},
}

// partitionedTable returns a table that has so many rows in each partition, and the read of one row.
func partitionedTable(name string, partitionRows int) (*table, operation) {
	insert, query := "INSERT INTO "+name+" (series, step, payload) VALUES (?, ?, ?)", "SELECT payload FROM "+name+" WHERE series = ? AND step = ?"
	t := &table{name: name, columns: seriesColumns, size: oneIn(1), insert: func(c *client, i int) error {
		return c.exec(insert, int64(i/partitionRows), int64(i), c.longPayload(i, wideSize))
	}}
	return t, func(c *client, i int) error {
		return c.expectPayload(c.longPayload(i, wideSize), query, int64(i/partitionRows), int64(i))
	}
}

// passThroughQueue adds a row and, unless it is the last, deletes it.
func passThroughQueue(c *client, i int) error {
	err := c.exec("INSERT INTO queue (series, step, payload) VALUES (0, ?, ?)", int64(i), c.payload(i))
	if err != nil || i == c.rows-1 {
		return err
	}
	return c.exec("DELETE FROM queue WHERE series = 0 AND step = ?", int64(i))
}

func readQueueHead(c *client, _ int) error {
	return c.expectPayload(c.payload(c.rows-1), "SELECT payload FROM queue WHERE series = 0 LIMIT 1")
}

func (r *runner) sweepQueue(ctx context.Context) error {
	if r.target.nodetool == "" {
		return errors.New("sweeping needs the server's nodetool")
	}
	if err := r.newClient(ctx, 1).exec("ALTER TABLE queue WITH gc_grace_seconds = 0"); err != nil {
		return err
	}
	// A tombstone is kept for the rest of its second.
	time.Sleep(time.Second)
	return r.target.operate(ctx, "compact", r.keyspace, queue.name)
}

func spreadTable(c *client, i int) string { return fmt.Sprint("many_", i%oneIn(tableShare)(c.rows)) }

func insertSpread(c *client, i int) error { return insertInto(spreadTable(c, i))(c, i) }
func readSpread(c *client, i int) error   { return readFrom(spreadTable(c, i))(c, i) }

func addTable(c *client, i int) error {
	if err := c.exec("CREATE TABLE IF NOT EXISTS " + spreadTable(c, i) + itemColumns); err != nil {
		return err
	}
	if err := insertSpread(c, i); err != nil {
		return err
	}
	return readSpread(c, i)
}

// memoryPerRow returns by how many kilobytes a node's resident size grows with each row of a table.
func (r *runner) memoryPerRow(ctx context.Context, t *table) (float64, error) {
	_, before, err := r.settle(ctx, false)
	if err != nil {
		return 0, err
	}
	if err := r.fill(ctx, t); err != nil {
		return 0, err
	}
	after, err := totalUsage(r.target.pids)
	return float64(after.resident-before.resident) / 1000 / float64(t.size(r.rows)*len(r.target.pids)), err
}
