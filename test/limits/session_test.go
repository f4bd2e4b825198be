package limits_test

import (
	"testing"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/test/internal/client"
)

// open returns a session in whose keyspace a script has run.
func open(t testing.TB, address string, factor int, script string) *client.Session {
	t.Helper()
	session, err := client.OpenReplicated(address, factor)
	if err != nil {
		t.Fatal(err)
	}
	session.Keep = true
	t.Cleanup(func() { _ = session.Close() })
	for _, span := range syntax.Split(script) {
		mustRun(t, session, script[span.Start:span.End])
	}
	return session
}

func mustRun(t testing.TB, session *client.Session, text string, values ...[]byte) *client.Result {
	t.Helper()
	result := run(t, session, text, values...)
	if result.Refused() {
		t.Fatalf("%.200s: %.300s", text, result)
	}
	return result
}

// run prepares a statement if it has values.
func run(t testing.TB, session *client.Session, text string, values ...[]byte) *client.Result {
	t.Helper()
	bind := func([]cql.Column) ([][]byte, error) { return values, nil }
	result, err := session.Run(client.Request{Text: text, Prepare: len(values) > 0, Bind: bind})
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return result
}
