package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/spf13/cobra"

	"github.com/sibyldb/sibyl/internal/cql"
)

// nodetool sends its commands over the CQL port, as CALL statements.
type nodetool struct {
	host string
	port int
}

func nodetoolCommand() *cobra.Command {
	var tool nodetool
	command := &cobra.Command{
		Use:   "nodetool [-h HOST] [-p PORT] COMMAND",
		Short: "Operate a running node",
		Args:  cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("Sibyl does not support nodetool %s; see sibyl nodetool --help", args[0])
			}
			return command.Help()
		},
	}
	flags := command.PersistentFlags()
	// Declaring help first keeps -h free for the host, as in Cassandra's nodetool.
	flags.Bool("help", false, "show this help")
	flags.StringVarP(&tool.host, "host", "h", "127.0.0.1", "the node's address")
	flags.IntVarP(&tool.port, "port", "p", 9042, "the node's CQL port")
	command.AddCommand(
		tool.tableCommand("flush", "Write memtables to SSTables"),
		tool.tableCommand("compact", "Reclaim deleted and expired data now, and merge SSTables"),
	)
	return command
}

func (t *nodetool) tableCommand(name, summary string) *cobra.Command {
	return &cobra.Command{
		Use:   name + " [KEYSPACE [TABLE...]]",
		Short: summary,
		RunE:  func(command *cobra.Command, args []string) error { return t.call(command.Context(), name, args) },
	}
}

func (t *nodetool) call(ctx context.Context, procedure string, args []string) error {
	address := net.JoinHostPort(t.host, strconv.Itoa(t.port))
	cluster := gocql.NewCluster(address)
	cluster.Port, cluster.NumConns, cluster.ProtoVersion = t.port, 1, 4
	// The command is for this node alone, whatever it advertises, and may take any time.
	cluster.DisableInitialHostLookup, cluster.Timeout = true, 0
	session, err := cluster.CreateSession()
	if err != nil {
		return fmt.Errorf("cannot reach a node's CQL port at %s: %w", address, err)
	}
	defer session.Close()
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = cql.QuoteString(arg)
	}
	err = session.Query("CALL " + procedure + "(" + strings.Join(quoted, ", ") + ")").ExecContext(ctx)
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok && refusal.Code() == gocql.ErrCodeSyntax {
		return fmt.Errorf("the server at %s is not Sibyl", address)
	}
	return err
}
