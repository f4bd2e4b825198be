package clients

import (
	"fmt"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	gocqlv1 "github.com/gocql/gocql"
)

// A driver is a session of either version of gocql. The two have the same shape
// and no types in common.
type driver interface {
	// query returns one page of a statement's rows, and the port that sent it.
	query(s statement, pageSize int, pageState []byte) (rows iterator, port int)
	batch(isCounter bool, statements ...statement) error
	// describe lists what the driver's metadata says of a keyspace.
	describe(keyspace string) ([]string, error)
	// ownValues returns the columns whose Go types differ between versions.
	ownValues() []column
}

type statement struct {
	text   string
	values []any
}

type iterator interface {
	Scan(dest ...any) bool
	PageState() []byte
	Close() error
}

type driverV1 struct{ session *gocqlv1.Session }

func newDriverV1(t *testing.T, to target) driver {
	cluster := gocqlv1.NewCluster(to.addr.String())
	cluster.Keyspace = to.keyspace
	session, err := cluster.CreateSession()
	must(t, err)
	t.Cleanup(session.Close)
	return driverV1{session}
}

func (d driverV1) query(s statement, pageSize int, pageState []byte) (iterator, int) {
	rows := d.session.Query(s.text, s.values...).PageSize(pageSize).PageState(pageState).Iter()
	if rows.Host() == nil {
		return rows, 0
	}
	return rows, rows.Host().Port()
}

func (d driverV1) batch(isCounter bool, statements ...statement) error {
	batch := d.session.NewBatch(gocqlv1.LoggedBatch)
	if isCounter {
		batch.Type = gocqlv1.CounterBatch
	}
	for _, s := range statements {
		batch.Query(s.text, s.values...)
	}
	return d.session.ExecuteBatch(batch)
}

func (d driverV1) describe(keyspace string) ([]string, error) {
	metadata, err := d.session.KeyspaceMetadata(keyspace)
	if err != nil {
		return nil, err
	}
	facts := []string{fmt.Sprint(metadata.StrategyClass, " ", metadata.StrategyOptions)}
	for _, table := range metadata.Tables {
		for _, c := range table.Columns {
			facts = append(facts, fmt.Sprint(c.Table, ".", c.Name, " ", c.Kind, " ", c.ComponentIndex, " ", c.ClusteringOrder))
		}
	}
	for _, udt := range metadata.UserTypes {
		facts = append(facts, fmt.Sprint(udt.Name, " ", udt.FieldNames))
	}
	return facts, nil
}

// Version 1 has no vectors.
func (driverV1) ownValues() []column {
	return []column{{"a_duration", gocqlv1.Duration{Months: 14, Days: 3, Nanoseconds: 4e9}}}
}

type driverV2 struct{ session *gocql.Session }

func newDriverV2(t *testing.T, to target) driver { return driverV2{connectV2(t, to)} }

func (d driverV2) query(s statement, pageSize int, pageState []byte) (iterator, int) {
	rows := d.session.Query(s.text, s.values...).PageSize(pageSize).PageState(pageState).Iter()
	if rows.Host() == nil {
		return rows, 0
	}
	return rows, rows.Host().Port()
}

func (d driverV2) batch(isCounter bool, statements ...statement) error {
	batch := d.session.Batch(gocql.LoggedBatch)
	if isCounter {
		batch.Type = gocql.CounterBatch
	}
	for _, s := range statements {
		batch.Query(s.text, s.values...)
	}
	return batch.Exec()
}

func (d driverV2) describe(keyspace string) ([]string, error) {
	metadata, err := d.session.KeyspaceMetadata(keyspace)
	if err != nil {
		return nil, err
	}
	facts := []string{fmt.Sprint(metadata.StrategyClass, " ", metadata.StrategyOptions)}
	for _, table := range metadata.Tables {
		for _, c := range table.Columns {
			facts = append(facts, fmt.Sprint(c.Table, ".", c.Name, " ", c.Kind, " ", c.ComponentIndex, " ", c.ClusteringOrder))
		}
	}
	for _, udt := range metadata.UserTypes {
		facts = append(facts, fmt.Sprint(udt.Name, " ", udt.FieldNames))
	}
	return facts, nil
}

func (driverV2) ownValues() []column {
	return []column{
		{"a_duration", gocql.Duration{Months: 14, Days: 3, Nanoseconds: 4e9}},
		{"a_vector", []float32{0.5, -2, 8.25}},
		{"a_text_vector", []string{"one", "three"}},
	}
}
