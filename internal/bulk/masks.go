package bulk

import (
	"cmp"
	"context"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sibyldb/sibyl/internal/cql"
)

// maskedColumns returns the columns whose clear values the job's role may not see.
func (j *Job) maskedColumns(ctx context.Context, t *table) (masked []string, err error) {
	if j.Role == "" {
		return nil, nil
	}
	rows := j.querySchema(ctx, "SELECT column_name FROM system_schema.column_masks WHERE keyspace_name = ? AND table_name = ?", t.keyspace, t.bareName)
	for name := ""; rows.Scan(&name); {
		masked = append(masked, name)
	}
	// Cassandra has masks from 5.0.
	if err := rows.Close(); len(masked) == 0 {
		return nil, unlessRefused(err)
	}
	base := t.bareName
	view := j.querySchema(ctx, "SELECT base_table_name FROM system_schema.views WHERE keyspace_name = ? AND view_name = ?", t.keyspace, base)
	view.Scan(&base)
	role := cql.QuoteString(j.Role)
	roles, rolesErr := j.querySchema(ctx, "LIST ROLES OF "+role).SliceMap()
	grants, grantsErr := j.querySchema(ctx, "LIST UNMASK ON "+cql.QuoteName(t.keyspace)+"."+cql.QuoteName(base)+" OF "+role).SliceMap()
	if err := cmp.Or(view.Close(), rolesErr, grantsErr); err != nil {
		// A server refuses these lists where logins or permissions are off, and then it masks nothing.
		return nil, unlessRefused(err)
	}
	if len(grants) > 0 || slices.ContainsFunc(roles, func(role map[string]any) bool { return role["super"] == true }) {
		return nil, nil
	}
	return masked, nil
}

// unlessRefused counts a server error as a refusal, since Cassandra's AllowAllAuthorizer can answer with one.
func unlessRefused(err error) error {
	if code, ok := codeOf(err); isRefusal(err) || ok && code == gocql.ErrCodeServer {
		return nil
	}
	return err
}
