package cli

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sibyldb/sibyl/internal/admin"
)

// nodetool holds the flags that all its commands share.
type nodetool struct {
	host  string
	port  int
	login nodetoolLogin
}

func nodetoolCommand() *cobra.Command {
	var t nodetool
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
	flags.StringVarP(&t.host, "host", "h", "127.0.0.1", "the node's address")
	flags.IntVarP(&t.port, "port", "p", 9042, "the node's CQL port")
	t.login.addFlags(flags)
	command.AddCommand(
		t.view("status [KEYSPACE]", "Show each node's state, load and share of the data", cobra.MaximumNArgs(1), printStatus),
		t.view("ring [KEYSPACE]", "Show each token and its node", cobra.MaximumNArgs(1), printRing),
		t.view("describecluster", "Show schema versions, the Raft group, and any move or repair", cobra.NoArgs, printCluster),
		t.view("gossipinfo", "Show what this node has heard of each node", cobra.NoArgs, printGossip),
		t.infoCommand(), t.endpointsCommand(), t.repairCommand(), t.decommissionCommand(),
		t.tableCommand("flush", "Write memtables to SSTables"),
		t.tableCommand("compact", "Reclaim deleted and expired data now, and merge SSTables"),
		t.command("scrub [KEYSPACE [TABLE...]]", "Check the data files, and give up what is unreadable and has no other replica", cobra.ArbitraryArgs, (*operator).scrub),
		t.command("cleanup [KEYSPACE [TABLE...]]", "Wait until data that has moved is deleted from its old nodes", cobra.ArbitraryArgs, (*operator).cleanup),
		t.command("rebuild [DATACENTER]", "Fetch what this node lacks from the other replicas, or from those in one datacenter", cobra.MaximumNArgs(1), (*operator).rebuild),
		t.command("removenode ID | status", "Give up a dead node and restore its copies, or show the progress of that", cobra.ExactArgs(1), (*operator).removeNode),
		t.command("drain", "Stop serving clients, hand over hints and flush", cobra.NoArgs, (*operator).drain),
		t.command("recovermetadata", "Go on without a Raft majority that is lost for good", cobra.NoArgs, (*operator).recoverMetadata),
	)
	command.AddCommand(t.derivedCommands()...)
	command.AddCommand(t.healthCommands()...)
	command.AddCommand(t.snapshotCommands()...)
	command.AddCommand(t.statisticsCommands()...)
	return command
}

// command returns a command that runs with a connection to the node.
func (t *nodetool) command(use, summary string, check cobra.PositionalArgs, run func(*operator, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: summary, Args: check,
		RunE: func(command *cobra.Command, args []string) error {
			connector, err := t.login.connector()
			if err != nil {
				return err
			}
			o, err := connectOperator(command.Context(), connector, net.JoinHostPort(t.host, strconv.Itoa(t.port)), command.OutOrStdout())
			if err != nil {
				return err
			}
			defer o.session.Close()
			return run(o, args)
		},
	}
}

// view returns a command that prints the node's survey of its cluster.
func (t *nodetool) view(use, summary string, check cobra.PositionalArgs, show func(io.Writer, *survey)) *cobra.Command {
	return t.command(use, summary, check, func(o *operator, args []string) error {
		s, err := o.survey(o.ctx, args...)
		if err == nil {
			show(o.out, s)
		}
		return err
	})
}

func (t *nodetool) tableCommand(name, summary string) *cobra.Command {
	return t.command(name+" [KEYSPACE [TABLE...]]", summary, cobra.ArbitraryArgs, func(o *operator, args []string) error {
		return o.call(o.ctx, nil, name, args...)
	})
}

func (t *nodetool) infoCommand() *cobra.Command {
	var tokens bool
	command := t.view("info", "Show this node's id, load and uptime", cobra.NoArgs, func(w io.Writer, s *survey) { printInfo(w, s, tokens) })
	command.Flags().BoolVarP(&tokens, "tokens", "T", false, "show all tokens")
	return command
}

func (t *nodetool) endpointsCommand() *cobra.Command {
	command := t.command("getendpoints KEYSPACE TABLE KEY", "Show the replicas of a partition; colons separate the values of a composite key",
		cobra.ExactArgs(3), (*operator).endpoints)
	// A key may be a negative number.
	command.Flags().SetInterspersed(false)
	return command
}

func (t *nodetool) repairCommand() *cobra.Command {
	var primary bool
	command := t.command("repair [-full] [-pr] [KEYSPACE [TABLE...]]", "Make all replicas of this node's ranges agree", cobra.ArbitraryArgs,
		func(o *operator, args []string) error {
			if primary {
				return o.exchange("Repair", "repair_primary", args)
			}
			return o.exchange("Repair", "repair", args)
		})
	command.Flags().Bool("full", true, "compare all data, as every repair does (also -full)")
	command.Flags().BoolVar(&primary, "partitioner-range", false, "keep to the ranges of which this node is the first replica (also -pr)")
	return command
}

func (t *nodetool) decommissionCommand() *cobra.Command {
	var force bool
	command := t.command("decommission", "Hand this node's data to the others, and take it out of the cluster", cobra.NoArgs,
		func(o *operator, _ []string) error {
			if force {
				return o.decommission(admin.Force)
			}
			return o.decommission()
		})
	command.Flags().BoolVarP(&force, "force", "f", false, "leave even if fewer nodes than replicas would remain")
	return command
}

// respellNodetoolFlags lets nodetool take Cassandra's long flags that have one dash.
func respellNodetoolFlags(args []string) []string {
	if len(args) == 0 || args[0] != "nodetool" {
		return args
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if i > 0 && args[i-1] == "--password" {
			continue
		}
		switch arg {
		case "-pw":
			args[i] = "--password"
		case "-pwf":
			args[i] = "--password-file"
		case "-full":
			args[i] = "--full"
		case "-pr":
			args[i] = "--partitioner-range"
		}
	}
	return args
}
