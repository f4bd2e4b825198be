package rules

import (
	"fmt"
	"strconv"
	"strings"
)

// Explain describes r as plain text.
func (r *Rule) Explain() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\n\n%s\n\nWhy: %s\n\nRemedy: %s\n\nLevel: %s\nNeeds: %s\n", r.Name, r.Summary, r.Why, r.Remedy, r.Levels, r.needs())
	if len(r.Thresholds) > 0 {
		out.WriteString("\nThresholds:\n")
	}
	for _, t := range r.Thresholds {
		fmt.Fprintf(&out, "  %s.%s = %s\n      %s\n", r.Name, t.Name, t.defaultText(), t.Meaning)
	}
	return out.String()
}

func (r *Rule) needs() string {
	needs := make([]string, len(r.Needs))
	for i, need := range r.Needs {
		needs[i] = need.String()
	}
	return strings.Join(needs, ", and ")
}

func (t Threshold) defaultText() string { return strconv.FormatFloat(t.Default, 'f', -1, 64) }

const markdownIntroduction = `# The advisor's rules

<!-- Generated from the rules' own text: go test ./internal/advisor/rules -rewrite -->

[The advisor](advisor.md) runs these rules, and ` + "`sibyl advise --explain RULE`" + ` prints one of them. An error will hurt in
production, a warning probably will, and info is worth knowing. A rule that lacks what it needs is reported as not checked,
with the command that supplies it. Keyspaces on LocalStrategy or EverywhereStrategy are never flagged, and the engine's own
tables get no table rules. A KB is 1,024 bytes and an MB is 1,024 KB.

The server runs the schema rules after each CREATE or ALTER of a keyspace or table, and sends that object's warnings and
errors to the client as protocol warnings. A one-node server gives no replication advice.

| Rule | Fires on |
| --- | --- |
`

// Markdown describes every rule, as docs/rules.md does.
func Markdown() string {
	var out strings.Builder
	out.WriteString(markdownIntroduction)
	for _, r := range All() {
		fmt.Fprintf(&out, "| [`%s`](#%[1]s) | %s |\n", r.Name, r.Summary)
	}
	for _, r := range All() {
		fmt.Fprintf(&out, "\n## %s\n\n%s\n\n- **Why:** %s\n- **Remedy:** %s\n- **Level:** %s\n- **Needs:** %s\n",
			r.Name, r.Summary, r.Why, r.Remedy, r.Levels, r.needs())
		if len(r.Thresholds) > 0 {
			out.WriteString("\n| Threshold | Default | Meaning |\n| --- | --- | --- |\n")
		}
		for _, t := range r.Thresholds {
			fmt.Fprintf(&out, "| `%s.%s` | %s | %s |\n", r.Name, t.Name, t.defaultText(), t.Meaning)
		}
	}
	return out.String()
}
