package live

import (
	"context"
	"errors"
	"reflect"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	// signature starts every statement. It tells an operator whose it is, and stops the
	// driver from preparing it, which would add it to system.prepared_statements.
	signature = "/* sibyl advise */ "

	systemPageRows = 1000
	// maxSystemRows is several times the columns of 5,000 tables.
	maxSystemRows = 1_000_000
)

// record is a row of a system table. Their columns vary by engine and version, so one that is absent reads as null.
type record map[string]any

func (r record) text(column string) string { return field[string](r, column) }

// number returns an int or bigint.
func (r record) number(column string) int64 {
	if value := reflect.ValueOf(r[column]); value.CanInt() {
		return value.Int()
	}
	return 0
}

func field[T any](r record, column string) T {
	value, _ := r[column].(T)
	return value
}

// records runs a query of a system table.
func (n *node) records(ctx context.Context, statement string) (records []record, err error) {
	rows := n.session.Query(signature + statement).PageSize(systemPageRows).IterContext(ctx)
	for r := (record{}); rows.MapScan(r); r = (record{}) {
		if records = append(records, r); len(records) > maxSystemRows {
			return nil, errors.Join(errors.New("it has too many rows"), rows.Close())
		}
	}
	if err := rows.Close(); err != nil {
		return nil, err
	}
	return records, nil
}

// isUnknown reports whether the server refused a statement for naming a table or syntax that it lacks.
func isUnknown(err error) bool {
	refusal, ok := errors.AsType[gocql.RequestError](err)
	return ok && (refusal.Code() == gocql.ErrCodeInvalid || refusal.Code() == gocql.ErrCodeSyntax)
}
