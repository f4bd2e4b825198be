package query

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

// Procedure carries out an operator's command. Unless its answer is nil, the client gets it as one row of JSON.
// Only superusers may call it until package auth has a rule for its name.
type Procedure func(ctx context.Context, args []string) (answer any, err error)

func (x *execution) call(statement *syntax.Procedure) error {
	if err := x.rights.MayCall(statement.Name.Text); err != nil {
		return err
	}
	procedure := x.engine.Procedures[statement.Name.Text]
	if procedure == nil {
		names := slices.Sorted(maps.Keys(x.engine.Procedures))
		return cql.Invalidf("There is no procedure named %s; there are %s", statement.Name.Text, strings.Join(names, ", "))
	}
	answer, err := procedure(x.request.Context, statement.Args)
	if err != nil || answer == nil {
		return err
	}
	text, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	x.result.setColumns([]cql.Column{{Keyspace: "system", Table: statement.Name.Text, Name: "[json]", Type: cql.Text}})
	return x.result.addRow([][]byte{text})
}
