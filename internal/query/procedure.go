package query

import (
	"context"
	"encoding/json"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

// Procedure carries out an operator's command. Unless its answer is nil, the client gets it as one row of JSON.
type Procedure func(ctx context.Context, args []string) (answer any, err error)

func (x *execution) call(statement *syntax.Procedure) error {
	procedure := x.engine.Procedures[statement.Name.Text]
	if procedure == nil {
		return cql.Invalidf("There is no procedure named %s", statement.Name.Text)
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
