// Package cli is the sibyl command: its flags, and what it prints.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// Run runs a command line and returns its exit status.
func Run(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root := &cobra.Command{
		Use:           "sibyl",
		Short:         "Sibyl is a Cassandra-compatible database in one binary",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	root.AddCommand(serveCommand(), nodetoolCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, "sibyl:", err)
		return 1
	}
	return 0
}
