package clients

import (
	"fmt"
	"math"
	"math/big"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sibyldb/sibyl/sibyltest"
	"gopkg.in/inf.v0"
)

const (
	pageSize = 10
	// gocql prepares a statement unless its first word is unfamiliar.
	unprepared = "/* unprepared */ "
)

func TestGocql(t *testing.T) {
	to := newTarget(t, func(t *testing.T) string { return sibyltest.Start(t).Addr() })
	for version, connect := range map[string]func(*testing.T, target) driver{"v1": newDriverV1, "v2": newDriverV2} {
		t.Run(version, func(t *testing.T) {
			eachRoute(t, to, func(t *testing.T, to target) {
				driver := connect(t, to)
				for name, check := range map[string]func(checker){
					"metadata":            checker.metadata,
					"plain statements":    checker.plainStatements,
					"prepared statements": checker.preparedStatements,
					"batch and paging":    checker.batchAndPaging,
					"counters":            checker.counters,
				} {
					t.Run(name, func(t *testing.T) {
						check(checker{t, driver, to, uuid.NewString(), append(commonValues(), driver.ownValues()...)})
					})
				}
			})
		})
	}
}

type column struct {
	name  string
	value any
}

// gocql binds and scans each part of a tuple by itself.
type tuple [2]any

type place struct {
	Name  string   `cql:"name"`
	Floor int      `cql:"floor"`
	Tags  []string `cql:"tags"`
}

// commonValues returns the values of testdata/insert.cql that both versions take in the same form.
func commonValues() []column {
	lobby := place{"lobby", -1, []string{"dry", "warm"}}
	huge, _ := new(big.Int).SetString("-123456789012345678901234567890", 10)
	return []column{
		{"a_static", "shared"},
		{"a_ascii", "plain"},
		{"a_bigint", int64(math.MinInt64)},
		{"a_blob", []byte{0, 0xca, 0xfe}},
		{"a_boolean", true},
		{"a_date", time.Date(1969, 7, 20, 0, 0, 0, 0, time.UTC)},
		{"a_decimal", inf.NewDec(-123456789, 4)},
		{"a_double", 2.125},
		{"a_float", float32(-1.5)},
		{"a_inet", net.ParseIP("2001:db8::1")},
		{"a_int", int32(math.MaxInt32)},
		{"a_smallint", int16(math.MinInt16)},
		{"a_text", "žluťoučký 🐎"},
		{"a_time", 13*time.Hour + 14*time.Minute + 15*time.Second + 123456789},
		{"a_timestamp", time.Date(2024, 2, 29, 12, 30, 45, 678e6, time.UTC)},
		{"a_timeuuid", "5f1b3c40-d6fe-11ee-8000-0123456789ab"},
		{"a_tinyint", int8(math.MaxInt8)},
		{"a_uuid", "0f8e7d6c-5b4a-4392-8170-fedcba987654"},
		{"a_varchar", "it's"},
		{"a_varint", huge},
		{"a_list", []int{3, 1, 3}},
		{"a_set", []string{"a", "b"}},
		{"a_map", map[string]int{"x": 1, "y": 2}},
		{"a_tuple", tuple{7, "seven"}},
		{"a_udt", lobby},
		{"a_nested", map[string][]place{"home": {lobby}}},
	}
}

// A checker runs one check, on the rows of an owner of its own.
type checker struct {
	t       *testing.T
	driver  driver
	to      target
	owner   string
	columns []column
}

func (c checker) metadata() {
	facts, err := c.driver.describe(c.to.keyspace)
	must(c.t, err)
	for _, want := range []string{
		"org.apache.cassandra.locator.NetworkTopologyStrategy map[datacenter1:1]",
		"every_type.owner partition_key 0 none",
		"every_type.shard partition_key 1 none",
		"every_type.seq clustering_key 0 desc",
		"every_type.a_static static -1 none",
		"every_type.a_nested regular -1 none",
		"counters.seq clustering_key 0 asc",
		"place [name floor tags]",
	} {
		if !slices.Contains(facts, want) {
			c.t.Errorf("metadata lacks %q:\n%s", want, strings.Join(facts, "\n"))
		}
	}
}

func (c checker) plainStatements() {
	c.exec(c.literalInsert())
	c.expectPages(c.plainSelect(), [][]any{c.row(0)})
}

func (c checker) preparedStatements() {
	c.exec(c.preparedInsert(1))
	c.expectPages(c.preparedSelect(), [][]any{c.row(1)})
}

func (c checker) batchAndPaging() {
	inserts, rows := []statement{c.literalInsert()}, [][]any{c.row(0)}
	for seq := 1; seq < 25; seq++ {
		inserts, rows = append(inserts, c.preparedInsert(seq)), append(rows, c.row(seq))
	}
	must(c.t, c.driver.batch(false, inserts...))
	slices.Reverse(rows)
	c.expectPages(c.preparedSelect(), rows)
	c.expectPages(c.plainSelect(), rows)
}

func (c checker) counters() {
	add := func(amount int64, seq int) statement {
		return statement{"UPDATE counters SET total = total + ? WHERE owner = ? AND seq = ?", []any{amount, c.owner, seq}}
	}
	must(c.t, c.driver.batch(true, add(5, 0), add(5, 1), add(5, 2)))
	c.exec(add(1<<40, 1))
	c.exec(statement{text: unprepared + "UPDATE counters SET total = total - 7 WHERE seq = 2 AND owner = " + c.owner})
	c.expectPages(statement{"SELECT total FROM counters WHERE owner = ?", []any{c.owner}},
		[][]any{{int64(5)}, {int64(1<<40 + 5)}, {int64(-2)}})
}

func (c checker) literalInsert() statement {
	return statement{text: unprepared + strings.Replace(readFile(c.t, "testdata/insert.cql"), "$owner", c.owner, 1)}
}

func (c checker) preparedInsert(seq int) statement {
	markers := "?"
	for _, column := range c.columns {
		if _, isTuple := column.value.(tuple); isTuple {
			markers += ", (?, ?)"
		} else {
			markers += ", ?"
		}
	}
	text := fmt.Sprintf("INSERT INTO every_type (%s, owner, shard) VALUES (%s, ?, 0)", c.names(), markers)
	return statement{text, append(c.row(seq), c.owner)}
}

func (c checker) preparedSelect() statement {
	return statement{"SELECT " + c.names() + " FROM every_type WHERE owner = ? AND shard = 0", []any{c.owner}}
}

func (c checker) plainSelect() statement {
	return statement{text: unprepared + strings.Replace(c.preparedSelect().text, "?", c.owner, 1)}
}

func (c checker) names() string {
	names := []string{"seq"}
	for _, column := range c.columns {
		names = append(names, column.name)
	}
	return strings.Join(names, ", ")
}

// row returns the values of the columns that names lists.
func (c checker) row(seq int) []any {
	row := []any{seq}
	for _, column := range c.columns {
		if parts, isTuple := column.value.(tuple); isTuple {
			row = append(row, parts[:]...)
		} else {
			row = append(row, column.value)
		}
	}
	return row
}

func (c checker) exec(s statement) {
	c.t.Helper()
	rows, _ := c.driver.query(s, pageSize, nil)
	must(c.t, rows.Close())
}

// expectPages checks that s gives the rows of want in full pages, from the port that was dialled.
func (c checker) expectPages(s statement, want [][]any) {
	c.t.Helper()
	var pageState []byte
	for page := range slices.Chunk(want, pageSize) {
		rows, port := c.driver.query(s, pageSize, pageState)
		got := scanAll(rows, want[0])
		pageState = rows.PageState()
		must(c.t, rows.Close())
		if !reflect.DeepEqual(got, page) {
			c.t.Fatalf("%s\ngot  %v\nwant %v", s.text, got, page)
		}
		if port != int(c.to.addr.Port()) {
			c.t.Fatalf("the page came from port %d, not from %v", port, c.to.addr)
		}
	}
	if len(pageState) > 0 {
		c.t.Fatalf("%s: a short last page says that more follow", s.text)
	}
}

// scanAll reads each row into values of the same Go types as those in model.
func scanAll(rows iterator, model []any) (all [][]any) {
	for {
		row := make([]any, len(model))
		for i, value := range model {
			row[i] = reflect.New(reflect.TypeOf(value)).Interface()
		}
		if !rows.Scan(row...) {
			return all
		}
		for i, pointer := range row {
			row[i] = reflect.ValueOf(pointer).Elem().Interface()
		}
		all = append(all, row)
	}
}
