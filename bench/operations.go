package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// client sends one request at a time, and reuses its buffers.
type client struct {
	ctx            context.Context
	session        *gocql.Session
	rows           int
	expected       [payloadSize]byte
	long, received []byte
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

func insertInto(table string) operation {
	statement := "INSERT INTO " + table + " (id, version, payload) VALUES (?, ?, ?)"
	return func(c *client, i int) error { return c.exec(statement, int64(i), int64(i+1), c.payload(i)) }
}

// expectItem runs a query for the version and payload of item i.
func (c *client) expectItem(i int, query string, values ...any) error {
	var version int64
	err := c.session.Query(query, values...).ScanContext(c.ctx, &version, &c.received)
	if err == nil && (version != int64(i+1) || !bytes.Equal(c.received, c.payload(i))) {
		return fmt.Errorf("item %d is not as it was written", i)
	}
	return err
}

var readItem = readFrom("items")

func readFrom(table string) operation {
	query := "SELECT version, payload FROM " + table + " WHERE id = ?"
	return func(c *client, i int) error { return c.expectItem(i, query, int64(i)) }
}

func readAbsentItem(c *client, i int) error {
	err := readItem(c, c.rows+i)
	if errors.Is(err, gocql.ErrNotFound) {
		return nil
	}
	return errors.Join(errors.New("an item that was never written is not absent"), err)
}

// readUnprepared begins with a comment, since gocql prepares any statement that begins with SELECT.
func readUnprepared(c *client, _ int) error {
	i := rand.IntN(c.rows)
	return c.expectItem(i, fmt.Sprint("/**/ SELECT version, payload FROM items WHERE id = ", i))
}

// readOrWriteSkewed takes each tenfold of the keys equally often.
func readOrWriteSkewed(c *client, i int) error {
	item := int(math.Pow(float64(c.rows), rand.Float64())) - 1
	if i%2 == 0 {
		return readItem(c, item)
	}
	return items.insert(c, item)
}

func scanItems(c *client, _ int) error {
	rows, count := c.session.Query("SELECT id, payload FROM items").IterContext(c.ctx), 0
	for id := int64(0); rows.Scan(&id, &c.received) && bytes.Equal(c.received, c.payload(int(id))); {
		count++
	}
	return c.expectAll(count, rows.Close())
}

// countItems asks for sixteen parts of the ring, since Cassandra would time out on the whole.
func countItems(c *client, _ int) (err error) {
	const parts = 16
	total := 0
	for part := int64(0); part < parts && err == nil; part++ {
		count, first := 0, (part-parts/2)<<60
		err = c.session.Query("SELECT count(*) FROM items WHERE token(id) >= ? AND token(id) <= ?", first, first+(1<<60-1)).ScanContext(c.ctx, &count)
		total += count
	}
	return c.expectAll(total, err)
}

func (c *client) expectAll(count int, err error) error {
	if err == nil && count != c.rows {
		return fmt.Errorf("found %d good items of %d", count, c.rows)
	}
	return err
}

var insertHot = insertInto("hot")

func useHotRow(c *client, i int) error {
	if i%2 == 0 {
		return insertHot(c, 0)
	}
	return c.expectItem(0, "SELECT version, payload FROM hot WHERE id = 0")
}

func addTag(c *client, i int) error {
	return c.exec("UPDATE profiles SET tags[?] = ? WHERE id = ?", i/counterRows, int64(i), int64(i%counterRows))
}

func readTag(c *client, i int) error {
	var tags map[int]int
	err := c.session.Query("SELECT tags FROM profiles WHERE id = ?", int64(i%counterRows)).ScanContext(c.ctx, &tags)
	if err == nil && (len(tags) != i/counterRows+1 || tags[i/counterRows] != i) {
		return fmt.Errorf("after tag %d, its map is %v", i, tags)
	}
	return err
}

// longPayload is payload for any size up to 256 times its own.
func (c *client) longPayload(i, size int) []byte {
	c.long = c.long[:0]
	for part := 0; len(c.long) < size; part++ {
		c.long = append(c.long, c.payload(i<<8+part)...)
	}
	return c.long[:size]
}

// expectPayload runs a query whose first row must be one value.
func (c *client) expectPayload(want []byte, query string, values ...any) error {
	err := c.session.Query(query, values...).ScanContext(c.ctx, &c.received)
	if err == nil && !bytes.Equal(c.received, want) {
		return fmt.Errorf("%s %v: the value is not as it was written", query, values)
	}
	return err
}

func insertLarge(c *client, i int) error {
	return c.exec("INSERT INTO large (id, version, payload) VALUES (?, 1, ?)", int64(i), c.longPayload(i, largeSize))
}

func readLarge(c *client, i int) error {
	return c.expectPayload(c.longPayload(i, largeSize), "SELECT payload FROM large WHERE id = ?", int64(i))
}

// insertBatch writes a logged batch, each of whose rows is in another partition.
func insertBatch(c *client, i int) error {
	batch := c.session.Batch(gocql.LoggedBatch)
	for row := i * batchRows; row < (i+1)*batchRows; row++ {
		batch.Query("INSERT INTO batches (series, step, payload) VALUES (?, 0, ?)", int64(row), bytes.Clone(c.payload(row)))
	}
	return batch.ExecContext(c.ctx)
}

func readBatch(c *client, i int) (err error) {
	for row := i * batchRows; row < (i+1)*batchRows && err == nil; row++ {
		err = c.expectPayload(c.payload(row), "SELECT payload FROM batches WHERE series = ?", int64(row))
	}
	return err
}

func findIn(table string) operation {
	query := "SELECT version, payload FROM " + table + " WHERE version = ?"
	return func(c *client, i int) error { return c.expectItem(i, query, int64(i+1)) }
}

// anyOf applies an operation to a random row of a full table.
func anyOf(t *table, operate operation) operation {
	return func(c *client, _ int) error { return operate(c, rand.IntN(t.size(c.rows))) }
}

// patiently lets a row be late, as it may be in a view.
func patiently(read operation) operation {
	return func(c *client, i int) error {
		for deadline := time.Now().Add(viewPatience); ; time.Sleep(time.Millisecond) {
			if err := read(c, i); !errors.Is(err, gocql.ErrNotFound) || time.Now().After(deadline) {
				return err
			}
		}
	}
}

func (c *client) seriesCount() int { return max(c.rows/seriesRows, 1) }

// insertReading appends to each series in turn, as sensors would.
func insertReading(c *client, i int) error {
	series, step := i%c.seriesCount(), i/c.seriesCount()
	return c.exec("INSERT INTO readings (series, step, payload) VALUES (?, ?, ?)", int64(series), int64(step), c.payload(i))
}

func readReading(c *client, i int) error {
	series, step := i%c.seriesCount(), i/c.seriesCount()
	return c.expectPayload(c.payload(i), "SELECT payload FROM readings WHERE series = ? AND step = ?", int64(series), int64(step))
}

func readAnySlice(reversed bool) operation {
	clause, stride := "step >= ?", 1
	if reversed {
		clause, stride = "step <= ? ORDER BY step DESC", -1
	}
	query := fmt.Sprint("SELECT step, payload FROM readings WHERE series = ? AND ", clause, " LIMIT ", sliceRows)
	return func(c *client, _ int) error {
		series, first := rand.IntN(c.seriesCount()), rand.IntN(c.rows/c.seriesCount()-sliceRows+1)
		if reversed {
			first += sliceRows - 1
		}
		rows := c.session.Query(query, int64(series), int64(first)).IterContext(c.ctx)
		var step int64
		columns := []any{&step, &c.received}
		next := first
		for rows.Scan(columns...) && step == int64(next) && bytes.Equal(c.received, c.payload(next*c.seriesCount()+series)) {
			next += stride
		}
		err := rows.Close()
		if err == nil && (next != first+stride*sliceRows || rows.NumRows() != sliceRows) {
			return fmt.Errorf("the slice of series %d from step %d is wrong at step %d", series, first, next)
		}
		return err
	}
}

func increment(c *client, i int) error {
	return c.exec("UPDATE counters SET hits = hits + 1 WHERE id = ?", int64(i%counterRows))
}

// sumCounters checks all increments up to the last.
func sumCounters(c *client, last int) error {
	count := last + 1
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
	return c.exec("CREATE TABLE t_" + uniqueName() + itemColumns)
}
