package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// healthCommands are those that containers' health checks run.
func (t *nodetool) healthCommands() []*cobra.Command {
	show := func(w io.Writer, running bool) {
		if running {
			fmt.Fprintln(w, "running")
		} else {
			fmt.Fprintln(w, "not running")
		}
	}
	return []*cobra.Command{
		t.view("statusbinary", "Show whether the node serves clients", cobra.NoArgs, func(w io.Writer, s *survey) {
			self := s.Member(s.Self)
			show(w, self != nil && self.Serving)
		}),
		t.view("statusgossip", "Show whether the node gossips", cobra.NoArgs, func(w io.Writer, s *survey) {
			self := s.Member(s.Self)
			show(w, self != nil && self.Alive)
		}),
	}
}
