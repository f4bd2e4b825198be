// Package cart shows Sibyl as the database in a Go test.
package cart

import (
	"slices"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/sibyldb/sibyl/sibyltest"
)

func TestItemsAreSortedByProduct(t *testing.T) {
	t.Parallel()
	session := connect(t, sibyltest.Start(t, sibyltest.WithInit("schema.cql")))

	add(t, session, "tea")
	add(t, session, "bread")
	expectCart(t, session, "bread", "tea")
}

func TestItemsExpireAfterADay(t *testing.T) {
	t.Parallel()
	server := sibyltest.Start(t, sibyltest.WithInit("schema.cql"))
	session := connect(t, server)

	add(t, session, "tea")
	server.Advance(23 * time.Hour)
	add(t, session, "milk")
	expectCart(t, session, "milk", "tea")

	server.Advance(2 * time.Hour)
	expectCart(t, session, "milk")
}

func connect(t *testing.T, server *sibyltest.Server) *gocql.Session {
	t.Helper()
	cluster := gocql.NewCluster(server.Addr())
	cluster.Keyspace = "shop"
	session, err := cluster.CreateSession()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)
	return session
}

func add(t *testing.T, session *gocql.Session, product string) {
	t.Helper()
	err := session.Query("INSERT INTO items_by_cart (cart_id, product, quantity) VALUES ('c1', ?, 1)", product).Exec()
	if err != nil {
		t.Fatal(err)
	}
}

func expectCart(t *testing.T, session *gocql.Session, want ...string) {
	t.Helper()
	var got []string
	rows := session.Query("SELECT product FROM items_by_cart WHERE cart_id = 'c1'").Iter()
	for product := ""; rows.Scan(&product); {
		got = append(got, product)
	}
	if err := rows.Close(); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the cart holds %q, want %q", got, want)
	}
}
