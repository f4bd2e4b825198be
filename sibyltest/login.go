package sibyltest

import "github.com/sibyldb/sibyl"

// WithAuth requires logins and permissions. The superuser cassandra has this password, and WithCQL can make other roles.
func WithAuth(password string) Option {
	return func(config *sibyl.Config) { config.Auth, config.InitialPassword = true, password }
}
