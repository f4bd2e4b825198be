package schema

import (
	"strings"

	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

// Recreate returns the statements that create k and then its user types.
func (k *Keyspace) Recreate() []string {
	return (&Keyspace{Name: k.Name, Replication: k.Replication, DurableWrites: k.DurableWrites, types: k.types}).statements()
}

// RecreateTable returns the statements that create one of k's tables, and then its indexes and views.
func (k *Keyspace) RecreateTable(t *Table) []string {
	alone := (&Keyspace{Name: k.Name}).withTable(t)
	for _, index := range k.IndexesOn(t.Name) {
		alone.putIndex(index)
	}
	for _, view := range k.ViewsOn(t.Name) {
		alone.putView(view)
	}
	statements := alone.statements()[1:]
	if t.Compact {
		statements[0] = t.uncommented(statements[0])
	}
	return statements
}

func (k *Keyspace) statements() (statements []string) {
	for _, row := range k.describe(&syntax.Describe{}) {
		statements = append(statements, row.Statement)
	}
	return statements
}

// uncommented takes a compact table's statement out of the comment that DESCRIBE puts it in, and a hidden column out of the statement.
func (t *Table) uncommented(described string) string {
	statement := strings.TrimSuffix(described[strings.Index(described, "\nCREATE ")+1:], "\n*/")
	if !t.isDense() {
		statement = strings.Replace(statement, nextOption+t.orderClause()[0], "", 1)
	}
	return statement
}
