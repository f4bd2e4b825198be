package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sibyldb/sibyl/internal/admin"
)

func (t *nodetool) derivedCommands() []*cobra.Command {
	return []*cobra.Command{
		t.command("viewbuildstatus [KEYSPACE [VIEW | INDEX]]", "Show whether views and indexes are built", cobra.MaximumNArgs(2), (*operator).buildStatus),
		t.command("rebuild_index KEYSPACE TABLE INDEX...", "Write all of an index's entries again", cobra.MinimumNArgs(3), func(o *operator, args []string) error {
			return o.follow(nil, "rebuild_index", append(args[:2:2], strings.Split(strings.Join(args[2:], ","), ",")...)...)
		}),
		t.command("rebuild_view KEYSPACE VIEW", "Build a view anew, and then put that in its place", cobra.ExactArgs(2), func(o *operator, args []string) error {
			return o.follow(nil, "rebuild_view", args...)
		}),
		t.command("verify [KEYSPACE [TABLE...]]", "Check the data files for damage, and compare indexes and views with their tables", cobra.ArbitraryArgs, (*operator).verify),
	}
}

func (o *operator) buildStatus(args []string) error {
	if len(args) == 1 {
		args = strings.SplitN(args[0], ".", 2)
	}
	var all []admin.Derivative
	if err := o.call(o.ctx, &all, "builds", args...); err != nil {
		return err
	}
	var unfinished error
	for _, d := range all {
		status := "has finished building"
		if d.Building {
			status, unfinished = "has not finished building", exitError{status: 1}
		}
		if d.Building && d.Ready {
			status = "is being built again, and can be read meanwhile"
		}
		fmt.Fprintf(o.out, "%s.%s %s\n", d.Keyspace, d.Name, status)
	}
	if unfinished != nil {
		s, err := o.survey(o.ctx)
		if err != nil {
			return err
		}
		for _, member := range s.Members {
			if !member.Alive && !member.Lost {
				fmt.Fprintf(o.out, "Builds wait for %s, which is down\n", s.name(member.ID))
			}
		}
	}
	return unfinished
}

func (o *operator) verify(args []string) error {
	if err := o.checkFiles("verify_files", args); err != nil {
		return err
	}
	var all []admin.Derivative
	if err := o.call(o.ctx, &all, "verify", args...); err != nil || len(all) == 0 {
		return err
	}
	var wrong error
	table := tabwriter.NewWriter(o.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Name\tKind\tExpected\tMissing\tStale\tGhost")
	for _, d := range all {
		fmt.Fprintf(table, "%s.%s\t%s\t%d\t%d\t%d\t%d\n", d.Keyspace, d.Name, d.Kind, d.Expected, d.Missing, d.Stale, d.Ghosts)
		if d.Missing+d.Ghosts > 0 || d.Stale > 0 && d.Kind == "view" {
			wrong = exitError{1, "some differ from their table; unless it was being written or they are being built, run nodetool repair"}
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return wrong
}
