package cli

import (
	"fmt"
	"strings"

	"github.com/sibyldb/sibyl/internal/cluster/repair"
)

func (o *operator) scrub(args []string) error { return o.checkFiles("scrub", args) }

// checkFiles prints what a procedure that reads the data files has found, and fails if any damage is left.
func (o *operator) checkFiles(procedure string, args []string) error {
	var report repair.Report
	if err := o.call(o.ctx, &report, procedure, args...); err != nil {
		return err
	}
	fmt.Fprintf(o.out, "Data files checked: %d, damaged: %d\n", report.Checked, len(report.Damaged))
	for _, path := range report.Damaged {
		fmt.Fprintln(o.out, "Damaged:", path)
	}
	for _, finding := range report.Findings {
		if len(finding.Losses) > 0 {
			fmt.Fprintf(o.out, "Unreadable in %s:\n", strings.Join(finding.Files, " and "))
		}
		for _, loss := range finding.Losses {
			fmt.Fprintf(o.out, "  %s, tokens %d to %d: %s\n", loss.Name, loss.Tokens.First, loss.Tokens.Last, fateOf(finding, loss))
		}
		if finding.Problem != "" {
			fmt.Fprintln(o.out, "Not mended:", finding.Problem)
		}
	}
	if report.HasProblem() {
		return exitError{1, "this node's data is not whole"}
	}
	if len(report.Damaged)+len(report.Findings) > 0 {
		fmt.Fprintln(o.out, "No damage is left.")
	}
	return nil
}

func fateOf(finding repair.Finding, loss repair.Loss) string {
	switch {
	case loss.IsSole && finding.IsDiscarded:
		return "given up"
	case loss.IsSole:
		return "has no other replica"
	case finding.Problem != "":
		return "to be restored"
	}
	return "restored"
}
