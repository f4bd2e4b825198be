// Command sibyl is a Cassandra-compatible database and the tools to operate it.
//
// Through a link named cqlsh, nodetool or cassandra, it stands in for that program.
package main

import (
	"os"
	"path/filepath"

	"github.com/sibyldb/sibyl/internal/cli"
)

// standIns gives the command that each of Cassandra's programs becomes.
var standIns = map[string]string{"cqlsh": "shell", "nodetool": "nodetool", "cassandra": "container"}

func main() {
	args := os.Args[1:]
	if command, ok := standIns[filepath.Base(os.Args[0])]; ok {
		args = append([]string{command}, args...)
	}
	os.Exit(cli.Run(args, os.Stdout, os.Stderr))
}
