package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"
)

const (
	rowBytes = 10_000
	// A flood comes through floodConns connections, at floodFactor times what usualConns are served one request at a time.
	usualConns, floodConns, floodFactor = 128, 32, 10
	floodStep                           = 10 * time.Millisecond
)

type trial struct {
	name string
	run  func(*node) (outcome string, err error)
}

var trials = []trial{
	{"filling one partition", (*node).fill},
	{"scanning it", (*node).scan},
	{"many connections", (*node).crowd},
	{"a flood of writes", func(n *node) (string, error) { return n.flood(insertItem) }},
	{"a flood of reads", func(n *node) (string, error) { return n.flood(n.readRows) }},
	{"clients that never read", (*node).deafen},
}

var padding = strings.Repeat("x", 184)

func insertItem(i int) []byte {
	return query("INSERT INTO k.items (id, v) VALUES (%d, '%s')", i, padding)
}

func (n *node) readRows(i int) []byte {
	return query("SELECT v FROM k.wide WHERE id = 0 AND c >= %d LIMIT 10", i%n.rows)
}

func (n *node) create() error {
	c, err := dial(n.address)
	if err != nil {
		return err
	}
	defer c.Close()
	return cmp.Or(
		c.ask(query("CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")),
		c.ask(query("CREATE TABLE k.items (id bigint PRIMARY KEY, v text)")),
		c.ask(query("CREATE TABLE k.wide (id int, c int, v blob, PRIMARY KEY (id, c))")))
}

// withConns runs work on each of some connections, once all are open.
func (n *node) withConns(count int, work func(*conn) error) (err error) {
	conns := make([]*conn, count)
	for i := range conns {
		if conns[i], err = dial(n.address); err != nil {
			return err
		}
		defer conns[i].Close()
	}
	var group errgroup.Group
	for _, c := range conns {
		group.Go(func() error { return work(c) })
	}
	return group.Wait()
}

func (n *node) fill() (string, error) {
	session, err := gocql.NewCluster(n.address).CreateSession()
	if err != nil {
		return "", err
	}
	defer session.Close()
	var group errgroup.Group
	group.SetLimit(usualConns)
	random := rand.NewChaCha8([32]byte{})
	for c := range n.rows {
		value := make([]byte, rowBytes)
		_, _ = random.Read(value) // It cannot fail.
		group.Go(session.Query("INSERT INTO k.wide (id, c, v) VALUES (0, ?, ?)", c, value).Exec)
	}
	return fmt.Sprint(n.rows*rowBytes/1e6, " MB"), group.Wait()
}

func (n *node) scan() (string, error) {
	session, err := gocql.NewCluster(n.address).CreateSession()
	if err != nil {
		return "", err
	}
	defer session.Close()
	began, rows := time.Now(), 0
	iter := session.Query("SELECT c, v FROM k.wide WHERE id = 0").Iter()
	for c, value := 0, []byte(nil); iter.Scan(&c, &value) && c == rows && len(value) == rowBytes; {
		rows++
	}
	if err := iter.Close(); err != nil || rows != n.rows {
		return "", errors.Join(err, fmt.Errorf("row %d is missing or wrong", rows))
	}
	return fmt.Sprint(rows, " rows in ", time.Since(began).Round(time.Millisecond)), nil
}

// steady has each connection send one request at a time, and returns how many were served a second.
func (n *node) steady(conns int, duration time.Duration, request func(int) []byte) (rate int, err error) {
	var served atomic.Int64
	err = n.withConns(conns, func(c *conn) (err error) {
		for began := time.Now(); err == nil && time.Since(began) < duration; served.Add(1) {
			err = c.ask(request(rand.Int()))
		}
		return err
	})
	return int(float64(served.Load()) / duration.Seconds()), err
}

func (n *node) crowd() (string, error) {
	rate, err := n.steady(n.connections, n.duration, func(i int) []byte {
		if i%2 == 0 {
			return insertItem(i)
		}
		return query("SELECT v FROM k.wide WHERE id = 0 AND c = %d", i%n.rows)
	})
	return fmt.Sprintf("%d served a second on %d", rate, n.connections), err
}

func (n *node) flood(request func(int) []byte) (string, error) {
	capacity, err := n.steady(usualConns, n.duration/4, request)
	if err != nil {
		return "", err
	}
	var served, shed atomic.Int64
	perStep, steps := max(capacity*floodFactor/floodConns/int(time.Second/floodStep), 1), int(n.duration/floodStep)
	// The requests are made beforehand, or the client would be the bottleneck.
	bursts := make([][]byte, 64)
	for i := range len(bursts) * perStep {
		bursts[i/perStep] = append(bursts[i/perStep], request(rand.Int())...)
	}
	began := time.Now()
	err = n.withConns(floodConns, func(c *conn) error {
		go func() {
			for step := range steps {
				time.Sleep(time.Until(began.Add(time.Duration(step) * floodStep)))
				_, _ = c.Write(bursts[rand.IntN(len(bursts))]) // If this fails, so does reading.
			}
		}()
		for range steps * perStep {
			if err := c.receive(); errors.Is(err, errOverloaded) {
				shed.Add(1)
			} else if served.Add(1); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && shed.Load() == 0 {
		err = errors.New("nothing was shed")
	}
	elapsed := time.Since(began).Seconds()
	return fmt.Sprintf("%d a second without it; %.0f served and %.0f shed a second in it",
		capacity, float64(served.Load())/elapsed, float64(shed.Load())/elapsed), err
}

// deafen has a fifth of the connections ask for rows and read none, beside a client that must be served throughout.
func (n *node) deafen() (string, error) {
	var group errgroup.Group
	group.Go(func() error {
		return n.withConns(n.connections/5, func(c *conn) error {
			end := time.Now().Add(n.duration)
			// Writing ends at the deadline, or when the node closes the connection.
			for err := c.SetWriteDeadline(end); err == nil; {
				_, err = c.Write(bytes.Repeat(n.readRows(rand.Int()), 100))
			}
			time.Sleep(time.Until(end))
			return nil
		})
	})
	rate, err := n.steady(1, n.duration, insertItem)
	return fmt.Sprintf("%d of them, and %d writes a second for another", n.connections/5, rate), errors.Join(err, group.Wait())
}
