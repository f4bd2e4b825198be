package cql_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/sibyldb/sibyl/sibyltest"
	"github.com/sibyldb/sibyl/test/internal/client"
)

// cassandraVariable names the host:port of a real Cassandra to test in place of Sibyl.
const cassandraVariable = "SIBYL_TEST_CASSANDRA"

// keyspacePlaceholder stands for the file's keyspace, in statements and in output.
const keyspacePlaceholder = "$ks"

// describedFactor is how DESCRIBE shows the replication factor of a file's keyspace. Cases were recorded with 1.
const describedFactor = "''replication_factor'': ''%d''"

// maxViewLag is how long the views of a cluster may take to show a write.
const maxViewLag = 30 * time.Second

var (
	smallPageSizes = []int{1, 2, 3}
	startsBuild    = regexp.MustCompile(`^CREATE (CUSTOM INDEX|INDEX|MATERIALIZED VIEW)`)
)

func TestCassandraCases(t *testing.T) {
	datadriven.Walk(t, "testdata/cassandra", func(t *testing.T, path string) {
		t.Parallel()
		if address := os.Getenv(cassandraVariable); address != "" {
			runFile(t, path, address, 1, true)
		} else {
			runFile(t, path, sibyltest.Start(t).Addr(), 1, false)
		}
	})
}

func TestSibylCases(t *testing.T) {
	datadriven.Walk(t, "testdata/sibyl", func(t *testing.T, path string) {
		t.Parallel()
		runFile(t, path, sibyltest.Start(t).Addr(), 1, true)
	})
}

// TestThreeNodes runs all files at once on one cluster, so that they also disturb each other with their schema changes.
func TestThreeNodes(t *testing.T) {
	const nodes = 3
	if flag.Lookup("rewrite").Value.String() == "true" || os.Getenv(cassandraVariable) != "" {
		t.Skip("only a single server records cases, or is compared with them")
	}
	cluster := sibyltest.StartCluster(t, nodes)
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		t.Parallel()
		runFile(t, path, cluster.Node(0).Addr(), nodes, false)
	})
}

// runFile runs the cases of one file. Only the server that is the authority for a file may rewrite it.
func runFile(t *testing.T, path, address string, factor int, authority bool) {
	session, err := client.OpenReplicated(address, factor)
	if err != nil {
		t.Fatal(err)
	}
	// datadriven stops at the first failure, so mismatches are kept from it until the end.
	var mismatches []string
	t.Cleanup(func() {
		for _, mismatch := range mismatches {
			t.Error(mismatch)
		}
		if err := session.Close(); err != nil {
			t.Error(err)
		}
	})
	hasViews := false
	datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
		if d.Rewrite && !authority {
			t.Fatalf("only Cassandra may rewrite %s: set %s", path, cassandraVariable)
		}
		hasViews = hasViews || strings.Contains(d.Input, "CREATE MATERIALIZED VIEW")
		mayLag := hasViews && factor > 1 && d.Cmd == "query" && strings.HasPrefix(d.Input, "SELECT") && len(mismatches) == 0
		var output string
		err := client.Await(maxViewLag, func() (_ bool, err error) {
			output, err = runCase(t, session, d)
			output = strings.ReplaceAll(output, session.Keyspace, keyspacePlaceholder)
			output = strings.ReplaceAll(output, fmt.Sprintf(describedFactor, factor), fmt.Sprintf(describedFactor, 1))
			return !mayLag || output == d.Expected, err
		})
		if err != nil && !errors.Is(err, client.ErrTimedOut) {
			d.Fatalf(t, "%s\n%v", d.Input, err)
		}
		if d.Rewrite {
			return output
		}
		if output != d.Expected {
			mismatches = append(mismatches, fmt.Sprintf("\n%s:\n%s\n---- want\n%s---- got\n%s", d.Pos, d.Input, d.Expected, output))
		}
		return d.Expected
	})
}

func runCase(t *testing.T, session *client.Session, d *datadriven.TestData) (string, error) {
	statements, err := parseStatements(strings.ReplaceAll(d.Input, keyspacePlaceholder, session.Keyspace))
	if err != nil {
		return "", err
	}
	switch {
	case d.Cmd == "exec":
		return runExec(session, statements)
	case d.Cmd == "error":
		return runError(session, statements)
	case d.Cmd == "query" && len(statements) == 1:
		return runQuery(session, statements[0], !d.HasArg("unpaged"))
	case d.Cmd == "advance":
		var by time.Duration
		d.ScanArgs(t, "by", &by)
		session.Advance(by)
		return "ok\n", nil
	}
	return "", fmt.Errorf("no directive %s takes %d statements", d.Cmd, len(statements))
}

// runExec gives "ok", or the statements that were refused.
func runExec(session *client.Session, statements []statement) (string, error) {
	var refusals strings.Builder
	for _, s := range statements {
		result, err := session.Run(s.request())
		if err != nil {
			return "", err
		}
		if result.Refused() {
			fmt.Fprintf(&refusals, "%s\n  => %s", s.text, result)
		} else if startsBuild.MatchString(s.text) {
			if err := session.AwaitBuilds(); err != nil {
				return "", err
			}
		}
	}
	if refusals.Len() > 0 {
		return refusals.String(), nil
	}
	return "ok\n", nil
}

// runError gives the error class that most of the statements get, then each
// statement that got something else or whose message lacks its phrase.
func runError(session *client.Session, statements []statement) (string, error) {
	results := make([]*client.Result, len(statements))
	counts := map[string]int{}
	class := "no error"
	for i, s := range statements {
		result, err := session.Run(s.request())
		if err != nil {
			return "", err
		}
		results[i] = result
		if counts[result.Class]++; result.Refused() && counts[result.Class] > counts[class] {
			class = result.Class
		}
	}
	lines := []string{class + "\n"}
	for i, result := range results {
		if result.Class != class || !strings.Contains(result.Message, statements[i].phrase) {
			lines = append(lines, fmt.Sprintf("%s\n  => %s", statements[i].text, result))
		}
	}
	return strings.Join(lines, ""), nil
}

// runQuery gives the answer to a statement, then the first paged answer that differs from it.
func runQuery(session *client.Session, s statement, paged bool) (string, error) {
	request := s.request()
	whole, err := session.Run(request)
	if err != nil {
		return "", err
	}
	if !paged || !s.isSelect() {
		return whole.String(), nil
	}
	request.Prepare = true
	for _, size := range smallPageSizes {
		request.PageSize = size
		result, err := session.Run(request)
		if err != nil {
			return "", err
		}
		if result.LargestPage > size {
			return fmt.Sprintf("%sbut a page of %d held %d rows\n", whole, size, result.LargestPage), nil
		}
		if !result.Equal(whole) {
			return fmt.Sprintf("%sbut in pages of %d:\n%s", whole, size, result), nil
		}
	}
	return whole.String(), nil
}
