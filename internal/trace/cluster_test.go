package trace_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/client"
	"github.com/sibyldb/sibyl/sibyltest"
)

type lastID []byte

func (l *lastID) Trace(id []byte) { *l = id }

func TestTracesThroughAnotherNode(t *testing.T) {
	cluster := sibyltest.StartCluster(t, 3, sibyltest.WithCQL(`CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3};
		CREATE TABLE k.t (id int PRIMARY KEY, v text)`))
	connect := func(node, version int) *gocql.Session {
		connector, _ := client.New(client.Config{})
		session, err := connector.Node(t.Context(), cluster.Node(node).Addr(), func(c *gocql.ClusterConfig) { c.ProtoVersion = version })
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(session.Close)
		return session
	}
	reader := connect(1, 4)
	read := func(statement string, values ...any) string {
		rows, err := reader.Query(statement, values...).Iter().SliceMap()
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(rows)
	}

	for version := 3; version <= 5; version++ {
		session := connect(0, version)
		for statement, verb := range map[string]string{
			"INSERT INTO k.t (id, v) VALUES (1, ?)": "MUTATION",
			// Its reply has a warning as well as the trace's id.
			"SELECT count(*) FROM k.t WHERE v = ? ALLOW FILTERING": "READ",
		} {
			var id lastID
			if err := session.Query(statement, "hunter2").Consistency(gocql.All).Trace(&id).Exec(); err != nil {
				t.Fatal(err)
			}
			got := read("SELECT * FROM system_traces.sessions WHERE session_id = ?", []byte(id))
			if !strings.Contains(got, "query:"+statement) || !strings.Contains(got, "consistency_level:ALL") {
				t.Errorf("version %d: the session is %s", version, got)
			}
			events, sources := reader.Query("SELECT activity, source, source_port FROM system_traces.events WHERE session_id = ?", []byte(id)).Iter(), map[string]bool{}
			for activity, source, port := "", "", 0; events.Scan(&activity, &source, &port); {
				if strings.HasPrefix(activity, "Answered "+verb+" in ") {
					sources[fmt.Sprint(source, port)] = true
				}
			}
			if err := events.Close(); err != nil || len(sources) != 3 {
				t.Errorf("version %d: %s was answered by %v: %v", version, statement, sources, err)
			}
		}
	}

	if err := connect(2, 4).Query("CREATE ROLE ann WITH PASSWORD 'hunter2' oops").Trace(new(lastID)).Exec(); err == nil {
		t.Error("a broken statement ran")
	}
	everything := func() string {
		return read("SELECT * FROM system_traces.sessions") + read("SELECT * FROM system_traces.events")
	}
	if all := everything(); strings.Contains(all, "hunter2") || !strings.Contains(all, "Failed with error code") {
		t.Errorf("the traces are %s", all)
	}
	cluster.Advance(24 * time.Hour)
	if all := everything(); all != "[][]" {
		t.Errorf("after a day the traces are %s", all)
	}
}
