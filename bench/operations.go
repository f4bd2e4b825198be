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

const itemQuery = "SELECT version, payload FROM items WHERE id = ?"

func readItem(c *client, i int) error         { return c.expectItem(i, itemQuery, int64(i)) }
func readAnyItem(c *client, _ int) error      { return readItem(c, rand.IntN(c.rows)) }
func readLastItem(c *client, count int) error { return readItem(c, count-1) }
func overwriteAnyItem(c *client, _ int) error { return items.insert(c, rand.IntN(c.rows)) }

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
	// The first reads may come before any write.
	if err := c.expectItem(0, "SELECT version, payload FROM hot WHERE id = 0"); !errors.Is(err, gocql.ErrNotFound) {
		return err
	}
	return nil
}

func addTag(c *client, i int) error {
	return c.exec("UPDATE profiles SET tags[?] = ? WHERE id = ?", i/counterRows, int64(i), int64(i%counterRows))
}

func insertLarge(c *client, i int) error {
	c.received = c.received[:0]
	for part := 0; len(c.received) < largeSize; part++ {
		c.received = append(c.received, c.payload(i<<8+part)...)
	}
	return c.exec("INSERT INTO large (id, version, payload) VALUES (?, 1, ?)", int64(i), c.received[:largeSize])
}

// insertBatch writes a logged batch, each of whose rows is in another partition.
func insertBatch(c *client, i int) error {
	batch := c.session.Batch(gocql.LoggedBatch)
	for row := i * batchRows; row < (i+1)*batchRows; row++ {
		batch.Query("INSERT INTO batches (series, step, payload) VALUES (?, 0, ?)", int64(row), bytes.Clone(c.payload(row)))
	}
	return batch.ExecContext(c.ctx)
}

func findAnyIn(table string) operation {
	query := "SELECT version, payload FROM " + table + " WHERE version = ?"
	return func(c *client, _ int) error {
		i := rand.IntN(oneIn(derivedShare)(c.rows))
		return c.expectItem(i, query, int64(i+1))
	}
}

// awaitView waits for the rows that were written last.
func awaitView(c *client, count int) error {
	const lastRows = 200
	deadline := time.Now().Add(viewPatience)
	for i := max(0, count-lastRows); i < count; {
		switch err := c.expectItem(i, "SELECT version, payload FROM by_version WHERE version = ?", int64(i+1)); {
		case err == nil:
			i++
		case errors.Is(err, gocql.ErrNotFound) && time.Now().Before(deadline):
			time.Sleep(time.Millisecond)
		default:
			return err
		}
	}
	return nil
}

func (c *client) seriesCount() int { return max(c.rows/seriesRows, 1) }

// insertReading appends to each series in turn, as sensors would.
func insertReading(c *client, i int) error {
	series, step := i%c.seriesCount(), i/c.seriesCount()
	return c.exec("INSERT INTO readings (series, step, payload) VALUES (?, ?, ?)", int64(series), int64(step), c.payload(i))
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
	return c.exec("CREATE TABLE t_" + uniqueName() + itemColumns)
}
