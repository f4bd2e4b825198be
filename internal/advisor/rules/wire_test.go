package rules_test

import (
	"slices"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/sibyltest"
)

func TestServerWarnsItsClient(t *testing.T) {
	session, err := gocql.NewCluster(sibyltest.Start(t).Addr()).CreateSession()
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	for _, step := range []struct {
		statement string
		want      []string
	}{
		{"CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}", nil},
		{"CREATE TABLE shop.events (day date, id uuid, PRIMARY KEY (day, id))", []string{"[date-partition]"}},
		{"CREATE TABLE IF NOT EXISTS shop.events (day date, id uuid, PRIMARY KEY (day, id))", nil},
		{"CREATE TABLE shop.items (id int PRIMARY KEY, name text)", nil},
		{"ALTER TABLE shop.items ADD steps list<text>", []string{"[list-column]"}},
		{"DROP TABLE shop.events", nil},
	} {
		result := session.Query(step.statement).Iter()
		got := result.Warnings()
		if err := result.Close(); err != nil || !slices.EqualFunc(got, step.want, strings.HasSuffix) {
			t.Errorf("%s: got %q and error %v, want endings %q", step.statement, got, err, step.want)
		}
	}
}
