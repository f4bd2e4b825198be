// Compare sends the same random schemas, writes and queries to two CQL servers,
// and reports where their rows, column names and types, or error classes differ.
//
//	go run ./test/compare -a 127.0.0.1:9042 -b 127.0.0.2:9042 -seed 1 -schemas 20 -statements 500
//
// Cassandra's indexes and views have faults. An answer is therefore no difference
// if the reference server gives b's answer on a copy of the table without indexes,
// or if its view differs from its own base table while b's does not.
//
// Each schema has a seed of its own, which a report gives along with the
// statements that led to the difference. The exit status is 1 if there was a
// difference, and 2 if the comparison could not be made.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	c := comparison{report: os.Stdout}
	flag.StringVar(&c.addressA, "a", "", "`host:port` of the reference server")
	flag.StringVar(&c.addressB, "b", "", "`host:port` of the server under test")
	flag.IntVar(&c.statements, "statements", 500, "statements for each schema")
	flag.BoolVar(&c.unpagedA, "a-unpaged", false, "read the reference server without paging")
	flag.IntVar(&c.maxDifferences, "max-differences", 5, "differences after which to leave a schema, or 0 for no limit")
	flag.BoolVar(&c.verbose, "v", false, "also report where the reference server breaks or contradicts itself")
	flag.BoolVar(&c.keep, "keep", false, "leave the reference server's keyspaces in place, since Cassandra is slow to drop them")
	seed := flag.Uint64("seed", 1, "seed of the first schema; each later schema takes the next")
	schemas := flag.Int("schemas", 10, "number of schemas")
	flag.Parse()
	if c.addressA == "" || c.addressB == "" || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}

	err := c.run(*seed, *schemas)
	fmt.Println(c.tally)
	switch {
	case err != nil:
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(2)
	case c.tally.differences > 0:
		os.Exit(1)
	}
}
