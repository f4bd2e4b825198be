package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	// diskShare keeps these tables smaller. The bytes of a row hardly depend on their size.
	diskShare  = 5
	vocabulary = 20_000
)

var (
	users = &table{
		name: "users", insert: insertUser, size: oneIn(diskShare),
		columns: "(id uuid PRIMARY KEY, name text, email text, country text, joined timestamp, logins int, verified boolean, about text)",
	}
	measurements = &table{
		name: "measurements", insert: insertMeasurement, size: oneIn(diskShare),
		columns: "(sensor int, at timestamp, temperature double, humidity int, status text, PRIMARY KEY (sensor, at))",
	}
	randomItems = &table{name: "random_items", columns: itemColumns, insert: insertInto("random_items"), size: oneIn(diskShare)}

	firstDay = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
)

func diskUse(name string, t *table) workload {
	return workload{name: name, table: t, footprint: (*runner).diskPerRow, unit: "bytes on disk for each row"}
}

// diskPerRow returns by how much one copy of a row makes the data folders grow, or 0 if it cannot tell.
func (r *runner) diskPerRow(ctx context.Context, t *table) (float64, error) {
	if r.target.nodetool == "" || r.target.folders == nil {
		return 0, nil
	}
	if err := r.empty(ctx, t); err != nil {
		return 0, err
	}
	before, err := r.target.storedBytes()
	if err != nil {
		return 0, err
	}
	if err := r.fill(ctx, t); err != nil {
		return 0, err
	}
	after, err := r.target.storedBytes()
	return float64(after-before) / float64(t.size(r.rows)*r.replicas), err
}

// storedBytes adds up all files but the commit log, which is Sibyl's *.log files and Cassandra's commitlog folder.
func (t *target) storedBytes() (total int64, err error) {
	for _, folder := range t.folders {
		err = errors.Join(err, filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
			switch {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				return err
			case info.Name() == "commitlog":
				return filepath.SkipDir
			case !info.IsDir() && filepath.Ext(path) != ".log":
				total += info.Size()
			}
			return nil
		}))
	}
	return total, err
}

// rowSource makes the values of one row, which are the same for every server.
type rowSource struct{ *rand.Rand }

func sourceOf(i int) rowSource { return rowSource{rand.New(rand.NewPCG(uint64(i), 1))} }

// skewed returns a number below n by Zipf's law, as the words of a language are used.
func (s rowSource) skewed(n int) int { return int(math.Pow(float64(n+1), s.Float64())) - 1 }

// word returns a made-up word of some kind. The more common ones are shorter.
func (s rowSource) word(kind, choices int) string {
	const letters = "eeeeeeetttttaaaaaooooiiiinnnnsssshhhrrrddllcumwfgypbvk"
	rank := s.skewed(choices)
	spelling := sourceOf(-1 - kind*vocabulary - rank)
	word := make([]byte, 2+int(math.Log(float64(rank+1))/2)+spelling.IntN(3))
	for i := range word {
		word[i] = letters[spelling.IntN(len(letters))]
	}
	return string(word)
}

func insertUser(c *client, i int) error {
	const prose, firstName, lastName, domain, country = 0, 1, 2, 3, 4
	s := sourceOf(i)
	var id gocql.UUID
	binary.BigEndian.PutUint64(id[:], s.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], s.Uint64()>>2|1<<63)
	first, last := s.word(firstName, vocabulary), s.word(lastName, vocabulary)
	about := make([]string, 5+s.IntN(30))
	for at := range about {
		about[at] = s.word(prose, vocabulary)
	}
	return c.exec("INSERT INTO users (id, name, email, country, joined, logins, verified, about) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		id, first+" "+last, fmt.Sprintf("%s.%s%d@%s.example", first, last, s.IntN(100), s.word(domain, 100)), s.word(country, 50)[:2],
		firstDay.Add(time.Duration(s.Int64N(int64(365*24*time.Hour)))), s.skewed(1000), s.IntN(10) > 0, strings.Join(about, " "))
}

// insertMeasurement has each sensor report about every ten seconds.
func insertMeasurement(c *client, i int) error {
	sensors, s := max(c.rows/diskShare/seriesRows, 1), sourceOf(i)
	sensor, step := i%sensors, i/sensors
	at := firstDay.Add(time.Duration(step*10_000+s.IntN(500)) * time.Millisecond)
	temperature := 20 + 5*math.Sin(float64(sensor)+float64(step)/100) + s.NormFloat64()/10
	status := "ok"
	if s.IntN(20) == 0 {
		status = "low battery"
	}
	return c.exec("INSERT INTO measurements (sensor, at, temperature, humidity, status) VALUES (?, ?, ?, ?, ?)",
		sensor, at, math.Round(100*temperature)/100, 40+s.IntN(20), status)
}
