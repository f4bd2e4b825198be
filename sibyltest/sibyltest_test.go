package sibyltest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/sibyltest"
)

const schema = `CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
	CREATE TABLE k.t (id int PRIMARY KEY, v int)`

type client struct {
	t       *testing.T
	session *gocql.Session
}

func connect(t *testing.T, server *sibyltest.Server) client {
	t.Helper()
	cluster := gocql.NewCluster(server.Host())
	cluster.Port = server.Port()
	session, err := cluster.CreateSession()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(session.Close)
	return client{t, session}
}

func (c client) exec(statement string, args ...any) {
	c.t.Helper()
	if err := c.session.Query(statement, args...).Exec(); err != nil {
		c.t.Fatal(err)
	}
}

func (c client) expect(query string, want int) {
	c.t.Helper()
	var got int
	if err := c.session.Query(query).Scan(&got); err != nil || got != want {
		c.t.Fatalf("%s gave %d, %v; want %d", query, got, err, want)
	}
}

func TestParallelServersShareNothing(t *testing.T) {
	for id := range 8 {
		t.Run(fmt.Sprint(id), func(t *testing.T) {
			t.Parallel()
			c := connect(t, sibyltest.Start(t, sibyltest.WithCQL(schema)))
			c.exec("INSERT INTO k.t (id) VALUES (?)", id)
			c.expect("SELECT count(*) FROM k.t", 1)
		})
	}
}

func TestFilesComeBeforeStatements(t *testing.T) {
	path := filepath.Join(t.TempDir(), "schema.cql")
	if err := os.WriteFile(path, []byte(schema), 0o600); err != nil {
		t.Fatal(err)
	}
	connect(t, sibyltest.Start(t,
		sibyltest.WithCQL("INSERT INTO k.t (id) VALUES (1) -- one"),
		sibyltest.WithCQL("INSERT INTO k.t (id) VALUES (2);"),
		sibyltest.WithInit(path),
	)).expect("SELECT count(*) FROM k.t", 2)
}

func TestAdvanceExpiresData(t *testing.T) {
	server := sibyltest.Start(t, sibyltest.WithCQL(schema))
	c := connect(t, server)
	c.exec("INSERT INTO k.t (id) VALUES (1) USING TTL 7200")
	server.Advance(time.Hour)
	c.expect("SELECT count(*) FROM k.t", 1)
	server.Advance(time.Hour)
	server.Advance(-time.Hour)
	c.expect("SELECT count(*) FROM k.t", 0)
	if present := time.Now(); server.Now().Sub(present) < 2*time.Hour {
		t.Errorf("at %s the server's clock says %s", present, server.Now())
	}
}

func TestWritesKeepTheirOrderAcrossAdvance(t *testing.T) {
	server := sibyltest.Start(t, sibyltest.WithCQL(schema))
	c := connect(t, server)
	// The values fall, so a tie of timestamps would show too.
	for v := 100; v > 0; v -= 2 {
		c.exec("UPDATE k.t SET v = ? WHERE id = 0", v)
		c.expect("SELECT v FROM k.t", v)
		server.Advance(time.Hour)
		c.exec("UPDATE k.t SET v = ? WHERE id = 0 IF v = ?", v-1, v)
		c.expect("SELECT v FROM k.t", v-1)
	}
}

// serverGoroutines returns the stacks of the goroutines that run Sibyl's code or its libraries'.
func serverGoroutines() (stacks []string) {
	dump := make([]byte, 1<<20)
	for stack := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		if strings.Contains(stack, "github.com/") && !strings.Contains(stack, "gocql") && !strings.Contains(stack, "testing.") {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

func TestNoGoroutineOutlivesItsTest(t *testing.T) {
	t.Run("server", func(t *testing.T) {
		c := connect(t, sibyltest.Start(t, sibyltest.WithCQL(schema)))
		c.exec("INSERT INTO k.t (id) VALUES (1)")
		c.exec("TRUNCATE k.t")
		c.exec("CALL compact()")
		if len(serverGoroutines()) == 0 {
			t.Fatal("a running server shows no goroutine")
		}
	})
	// A goroutine that has reported its end may take a moment to leave.
	for deadline := time.Now().Add(5 * time.Second); len(serverGoroutines()) > 0; runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatalf("still running:\n%s", strings.Join(serverGoroutines(), "\n\n"))
		}
	}
}
