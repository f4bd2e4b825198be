package cli

import (
	"errors"
	"fmt"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// chooseRoles reads the roles. They come back only on request: a copy for testing should not take production's logins unasked.
func (r *restorer) chooseRoles() (err error) {
	r.roles, err = r.source.Roles()
	switch {
	case !r.withRoles:
		return nil
	case err == nil && r.roles == nil:
		return errors.New("the snapshots hold no roles: their cluster had no logins, or they are of only some keyspaces, without system_auth")
	}
	return err
}

// checkRoles fails, before anything is written, where the cluster could not take the roles.
func (r *restorer) checkRoles() error {
	if !r.withRoles {
		return nil
	}
	if err := r.session.Query("LIST ROLES").ExecContext(r.ctx); err != nil {
		return fmt.Errorf("--roles needs a cluster with logins, and a superuser's: %w", err)
	}
	return nil
}

// restoreRoles comes last, so that no application gets in while its tables are half full.
func (r *restorer) restoreRoles() error {
	if r.roles == nil {
		return nil
	}
	if !r.withRoles {
		r.log(fmt.Sprintf("The snapshots' roles (%d) and their permissions were not restored; --roles does that", len(r.roles.Creations)))
		return nil
	}
	if err := r.create(r.roles.Creations...); err != nil {
		return fmt.Errorf("%w\nIt is safe to run the restore again, and a role that exists by then is left as it is", err)
	}
	for _, grant := range r.roles.Grants {
		if !strings.HasPrefix(grant, "GRANT ") {
			return fmt.Errorf("the snapshot's roles have a statement that grants nothing: %q", grant)
		}
		err := r.session.Query(grant).ExecContext(r.ctx)
		// Its object is not in this cluster, or the role is a member already.
		if refusal, ok := errors.AsType[gocql.RequestError](err); ok && refusal.Code() == gocql.ErrCodeInvalid {
			r.log(fmt.Sprintf("Skipped %s: %s", grant, refusal.Message()))
		} else if err != nil {
			return fmt.Errorf("%s\nfailed: %w", grant, err)
		}
	}
	r.log(fmt.Sprintf("Restored the roles (%d); any that existed keeps its password and options", len(r.roles.Creations)))
	return nil
}
