package cli

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sibyldb/sibyl"
)

const defaultDataDir = "sibyl-data"

func serveCommand() *cobra.Command {
	var config sibyl.Config
	var memory string
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run a database node",
		Long: "Run a database node until it gets SIGTERM or an interrupt.\n\n" +
			"Each flag can also be given as a variable (--rpc-address is SIBYL_RPC_ADDRESS) or as a key in the --config file.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := fillFlags(command.Flags()); err != nil {
				return err
			}
			bytes, err := humanize.ParseBytes(memory)
			if err != nil {
				return fmt.Errorf("--memory %s is not a size such as 512MiB or 4GiB", memory)
			}
			config.Memory = int64(bytes)
			if config.InMemory && !command.Flags().Changed("data") {
				config.DataDir = ""
			}
			return serve(command, config)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.DataDir, "data", defaultDataDir, "the `folder` that holds the data")
	flags.BoolVar(&config.InMemory, "in-memory", false, "keep the data in memory alone, and lose it on exit")
	flags.StringArrayVar(&config.Init, "init", nil, "a CQL file, or a folder of them, whose statements run once each; `path` may be given again")
	flags.StringVar(&config.Listen, "listen", "127.0.0.1", "the node's `address` or host name")
	flags.IntVar(&config.Port, "port", 9042, "the CQL port; 0 picks a free one")
	flags.StringVar(&config.RPCAddress, "rpc-address", "", "the `address` for clients, if not --listen; may be 0.0.0.0")
	flags.StringVar(&config.BroadcastAddress, "broadcast-address", "", "the `address` to advertise in place of --listen")
	flags.StringVar(&config.BroadcastRPCAddress, "broadcast-rpc-address", "", "the `address` to advertise in place of --rpc-address")
	flags.BoolVar(&config.Insecure, "insecure", false, "allow addresses other than loopback, though there is no login or TLS")
	flags.StringVar(&config.ClusterName, "cluster-name", "", "the cluster's `name` (\"Test Cluster\" in new data)")
	flags.StringVar(&config.Datacenter, "dc", "", "the `name` of the node's datacenter (datacenter1 in new data)")
	flags.StringVar(&config.Rack, "rack", "", "the `name` of the node's rack (rack1 in new data)")
	flags.StringVar(&memory, "memory", humanize.IBytes(sibyl.DefaultMemory), "the `size` of the budget for caches and buffers")
	flags.String(configFlag, "", "a YAML `file` of settings")
	return command
}

func serve(command *cobra.Command, config sibyl.Config) error {
	ctx := command.Context()
	config.Logger = slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
	node, err := sibyl.Start(ctx, config)
	if errors.Is(err, sibyl.ErrInsecure) {
		return fmt.Errorf("%w; add --insecure to allow it", err)
	} else if err != nil {
		return err
	}
	fmt.Fprintln(command.OutOrStdout(), "Sibyl is ready for CQL clients on", node.Addr())
	select {
	case <-ctx.Done():
	case <-node.Done():
	}
	if err := node.Close(); err != nil {
		return err
	}
	config.Logger.Info("stopped")
	return nil
}
