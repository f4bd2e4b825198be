package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// What each writer keeps alive.
const (
	livePartitions = 64
	partitionRows  = 8
	counterCount   = 32
	registerCount  = 32
	payloadSize    = 500
	eventTTL       = time.Minute
)

// itemKey is a row of the table that has the index and the view.
type itemKey struct {
	partition int64
	row       int
}

// items holds the version of each live row. No two writes have the same.
type items map[itemKey]int64

// event is a row with a TTL, which was written at some moment between two times.
type event struct {
	id                 int64
	sent, acknowledged time.Time
}

// counter lies between its acknowledged increments and all that were sent.
type counter struct{ id, acknowledged, sent int64 }

// register is changed only by conditional writes.
type register struct{ id, value int64 }

// writer sends one request at a time, and keeps a model of what its rows must hold.
type writer struct {
	*load
	random *rand.Rand
	// serial is the last number that it has used as a key or version, and clock the last timestamp.
	serial, clock int64

	partitions [livePartitions]int64
	items      items
	events     []event
	counters   [counterCount]counter
	registers  [registerCount]register
}

func newWriter(l *load, random *rand.Rand, number int64) *writer {
	w := &writer{load: l, random: random, serial: number, items: items{}}
	for i := range w.partitions {
		w.partitions[i] = w.unique()
	}
	for i := range w.counters {
		w.counters[i].id = w.unique()
	}
	for i := range w.registers {
		w.registers[i].id = w.unique()
	}
	return w
}

// unique returns a number that no writer has used.
func (w *writer) unique() int64 {
	w.serial += writerCount
	return w.serial
}

// payload returns the bytes that go with a version or an event.
func payload(number int64) []byte {
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], uint64(number))
	data := make([]byte, payloadSize)
	_, _ = rand.NewChaCha8(seed).Read(data) // It cannot fail.
	return data
}

// step does one operation. The cases are percentages.
func (w *writer) step() error {
	partition := &w.partitions[w.random.IntN(livePartitions)]
	key := itemKey{*partition, w.random.IntN(partitionRows)}
	switch n := w.random.IntN(100); {
	case n < 32:
		version := w.unique()
		w.items[key] = version
		return w.write("INSERT INTO soak.items (p, c, version, payload) VALUES (?, ?, ?, ?)", key.partition, key.row, version, payload(version))
	case n < 36:
		delete(w.items, key)
		return w.write("DELETE FROM soak.items WHERE p = ? AND c = ?", key.partition, key.row)
	case n < 37:
		w.forgetFrom(key)
		return w.write("DELETE FROM soak.items WHERE p = ? AND c >= ?", key.partition, key.row)
	case n < 39:
		w.forgetFrom(itemKey{key.partition, 0})
		*partition = w.unique()
		return w.write("DELETE FROM soak.items WHERE p = ?", key.partition)
	case n < 54:
		return w.readPartition(key.partition)
	case n < 60:
		return w.lookUp(key)
	case n < 83:
		return w.addEvent(w.write, "")
	case n < 85:
		return w.addEvent(w.claim, "IF NOT EXISTS ")
	case n < 95:
		w.increment(&w.counters[w.random.IntN(counterCount)])
		return nil
	}
	return w.advance(&w.registers[w.random.IntN(registerCount)])
}

func (w *writer) forgetFrom(key itemKey) {
	for ; key.row < partitionRows; key.row++ {
		delete(w.items, key)
	}
}

// write gives every attempt the same timestamp, so that one which arrives late changes nothing.
func (w *writer) write(statement string, values ...any) error {
	w.clock = max(w.clock+1, time.Now().UnixMicro())
	return w.persist(func() error { return w.session.Query(statement, values...).WithTimestamp(w.clock).Exec() })
}

// claim inserts a new row on condition that it is new. Only an earlier attempt may have got there first.
func (w *writer) claim(statement string, values ...any) error {
	attempts := 0
	return w.persist(func() error {
		attempts++
		applied, err := w.session.Query(statement, values...).MapScanCAS(map[string]any{})
		if err == nil && !applied && attempts == 1 {
			return fmt.Errorf("%w: the new event %v exists already", errWrong, values[0])
		}
		return err
	})
}

func (w *writer) addEvent(send func(statement string, values ...any) error, condition string) error {
	e := event{id: w.unique(), sent: time.Now()}
	err := send("INSERT INTO soak.events (id, payload) VALUES (?, ?) "+condition+"USING TTL ?", e.id, payload(e.id), int(eventTTL.Seconds()))
	e.acknowledged = time.Now()
	for len(w.events) > 0 && w.events[0].isGoneAt(e.sent) {
		w.events = w.events[1:]
	}
	w.events = append(w.events, e)
	return err
}

// Expiry counts in whole seconds, hence the second to spare on each side.
func (e event) isLiveAt(t time.Time) bool { return t.Before(e.sent.Add(eventTTL - time.Second)) }
func (e event) isGoneAt(t time.Time) bool { return t.After(e.acknowledged.Add(eventTTL + time.Second)) }

func (w *writer) increment(c *counter) {
	c.sent++
	if w.session.Query("UPDATE soak.counters SET value = value + 1 WHERE id = ?", c.id).Exec() == nil {
		c.acknowledged++
	} else {
		w.failures.Add(1)
	}
}

// advance adds one to a register, on condition that it holds what this writer last put there.
func (w *writer) advance(r *register) error {
	var expected *int64
	if before := r.value; before > 0 {
		expected = &before
	}
	r.value++
	attempts := 0
	return w.persist(func() error {
		attempts++
		found := map[string]any{}
		applied, err := w.session.Query("UPDATE soak.registers SET value = ? WHERE id = ? IF value = ?", r.value, r.id, expected).MapScanCAS(found)
		if err == nil && !applied && (attempts == 1 || found["value"] != r.value) {
			return fmt.Errorf("%w: register %d holds %v, not %d", errWrong, r.id, found["value"], r.value-1)
		}
		return err
	})
}

func (w *writer) readPartition(partition int64) error {
	want := items{}
	for row := range partitionRows {
		if version, ok := w.items[itemKey{partition, row}]; ok {
			want[itemKey{partition, row}] = version
		}
	}
	return w.persist(func() error { return want.require(w.session.Query(selectItems+"items WHERE p = ?", partition)) })
}

// lookUp finds a row through the index, if the row is live.
func (w *writer) lookUp(key itemKey) error {
	version, ok := w.items[key]
	if !ok {
		return w.readPartition(key.partition)
	}
	return w.persist(func() error {
		return items{key: version}.require(w.session.Query(selectItems+"items WHERE version = ?", version))
	})
}

const selectItems = "SELECT p, c, version, payload FROM soak."

// require checks that a query returns just these rows.
func (want items) require(query *gocql.Query) error {
	missing := maps.Clone(want)
	var key itemKey
	var version int64
	var data []byte
	rows := query.Iter()
	for rows.Scan(&key.partition, &key.row, &version, &data) {
		if due, ok := missing[key]; !ok || version != due || !bytes.Equal(data, payload(version)) {
			_ = rows.Close()
			return fmt.Errorf("%w to %s: row %v has version %d and %d bytes, where version %d is due (0 is none)",
				errWrong, query.Statement(), key, version, len(data), due)
		}
		delete(missing, key)
	}
	if err := rows.Close(); err != nil {
		return err
	}
	for key := range missing {
		return fmt.Errorf("%w to %s: %d rows are missing, such as %v", errWrong, query.Statement(), len(missing), key)
	}
	return nil
}
