// Package cql runs the CQL cases in testdata over the wire, each file in a
// keyspace of its own, which cases may name as $ks.
//
// The files in testdata/cassandra record what Cassandra 5.0 answers, and Sibyl
// must answer the same. To add a case, write it with nothing below the "----",
// let Cassandra fill that in, and read the result:
//
//	SIBYL_TEST_CASSANDRA=127.0.0.1:9042 go test ./test/cql -run Cassandra/select -rewrite
//
// The files in testdata/sibyl record where Sibyl differs on purpose. All files
// also run on three nodes with three replicas, at QUORUM, on each coordinator in turn.
// Views lag there, so in a file that has one, a SELECT is repeated until it gives the answer.
//
// # Directives
//
//	exec           Runs statements, each of which must succeed, and waits for what they build.
//	query          Shows the answer to one statement. A SELECT is also prepared and
//	               read in small pages, and must give the same rows.
//	query unpaged  The same without the small pages.
//	error          Runs statements that must fail, and shows their one error class.
//	advance by=1h  Moves the clock by which cells expire.
//
// A statement ends with the line that holds its semicolon, so leave out the
// semicolons inside a batch. Two things may follow on that line:
//
//	INSERT INTO t (k, v) VALUES (?, ?); <- null | [1, 2] -- Invalid null value
//
// After "<-" come bound values, separated by "|": JSON, unset, or raw bytes such
// as 0x00ff. After "--" comes a phrase that the error message must contain.
package cql
