// Package design works out a data model from CQL: the catalog that its
// statements build, where each object was declared, and the application's queries.
package design

import (
	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
	"github.com/sibyldb/sibyl/internal/query/plan"
	"github.com/sibyldb/sibyl/internal/schema"
	"github.com/sibyldb/sibyl/internal/script"
)

// Source is a stretch of a CQL file. File is nil for what has no text.
type Source struct {
	File *script.File
	syntax.Span
}

// Design is a data model.
type Design struct {
	// Engine is the one that was asked for, or else the one that the CQL gives away.
	Engine  evidence.Engine
	Catalog *schema.Catalog
	Queries []Query
	// Refused are the statements that the engine would not run, other than Queries with an Unserved.
	Refused []Refusal
}

// Query is one of the application's SELECT, INSERT, UPDATE, DELETE or BATCH statements.
type Query struct {
	// Source is the statement. Spans in Statement count from its start.
	Source
	Statement syntax.Statement
	// Keyspace is the one in use.
	Keyspace string
	// Plan is nil if it is refused. Unserved is then the reason, which lies in its WHERE or ORDER BY.
	Plan     *plan.Plan
	Unserved error
}

// Refusal is a statement that does not parse or cannot be applied.
type Refusal struct {
	Source
	// Object is what it names, as far as that is known.
	Object string
	Err    error
}
