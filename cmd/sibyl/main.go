// Command sibyl is a Cassandra-compatible database and the tools to operate it.
package main

import (
	"os"

	"github.com/sibyldb/sibyl/internal/cli"
)

func main() { os.Exit(cli.Run(os.Args[1:], os.Stdout, os.Stderr)) }
