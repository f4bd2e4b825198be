package rules

import (
	"fmt"

	"github.com/sibyldb/sibyl/internal/advisor/design"
	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/schema"
)

// These keep the warnings of one response readable, and within the protocol's limit on a string.
const (
	maxWarnings     = 10
	maxWarningBytes = 1000
)

// Warnings returns what the server tells a client of the keyspace or table that it has just created
// or altered: that object's warnings and errors. The time it takes does not depend on the other tables.
func Warnings(catalog *schema.Catalog, nodes []evidence.Node, change schema.Change) []string {
	keyspace := catalog.Keyspace(change.Keyspace)
	if keyspace == nil || change.Action != schema.Created && change.Action != schema.Updated {
		return nil
	}
	p := newPass(Subject{Design: design.Of(catalog, evidence.Sibyl), Evidence: &evidence.Evidence{Nodes: nodes}}, Settings{})
	switch table := keyspace.Table(change.Name); {
	case change.Target == schema.KeyspaceTarget && len(nodes) > 1:
		for _, p.rule = range All() {
			p.checkKeyspace(keyspace)
		}
	case change.Target == schema.TableTarget && table != nil:
		for _, p.rule = range All() {
			p.checkTable(table)
		}
	}
	var warnings []string
	for _, f := range p.review.Findings {
		if f.Level >= Warning {
			warnings = append(warnings, clip(fmt.Sprintf("%s: %s %s [%s]", f.Object, f.Message, f.Remedy, f.Rule.Name), maxWarningBytes))
		}
	}
	if more := len(warnings) - maxWarnings; more > 0 {
		warnings = append(warnings[:maxWarnings], fmt.Sprintf("sibyl advise lists %s more.", count(more, "warning")))
	}
	return warnings
}
