package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sibyldb/sibyl"
)

// initialPasswordVariable has no flag, since any user of the machine can read a command line.
const initialPasswordVariable = "SIBYL_INITIAL_PASSWORD"

// loginSettings are cassandra.yaml's keys for what --auth does, each with its classes for off and for on.
var loginSettings = []struct{ flag, off, on string }{
	{"authenticator", "AllowAllAuthenticator", "PasswordAuthenticator"},
	{"authorizer", "AllowAllAuthorizer", "CassandraAuthorizer"},
	{"network-authorizer", "AllowAllNetworkAuthorizer", "CassandraNetworkAuthorizer"},
}

func addLoginFlags(flags *pflag.FlagSet, config *sibyl.Config) {
	flags.BoolVar(&config.Auth, "auth", false, "require logins and permissions; the first superuser, cassandra, takes "+initialPasswordVariable)
	flags.BoolVar(&config.ResetPassword, "reset-password", false, "make cassandra a superuser with "+initialPasswordVariable+" again")
	// These are meant for the config file, so they stay out of the help.
	keys := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, setting := range loginSettings {
		keys.String(setting.flag, "", "")
	}
	keys.String("role-manager", "CassandraRoleManager", "")
	keys.Bool("dynamic-data-masking-enabled", true, "")
	keys.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	flags.AddFlagSet(keys)
}

// completeLogins turns Auth on if any setting asks for it, and refuses one that asks for less than Sibyl would then do.
func completeLogins(flags *pflag.FlagSet, config *sibyl.Config) error {
	config.InitialPassword = os.Getenv(initialPasswordVariable)
	class := func(flag string) string {
		return strings.TrimPrefix(flags.Lookup(flag).Value.String(), "org.apache.cassandra.auth.")
	}
	for _, setting := range loginSettings {
		switch class(setting.flag) {
		case setting.on:
			config.Auth = true
		case setting.off, "":
		default:
			return fmt.Errorf("the %s must be %s or %s, not %s", setting.flag, setting.on, setting.off, class(setting.flag))
		}
	}
	// A role has every datacenter until it is limited, so the third setting does no harm when off.
	for _, setting := range loginSettings[:2] {
		if config.Auth && class(setting.flag) == setting.off {
			return fmt.Errorf("the %s cannot be %s: logins and permissions are on or off together", setting.flag, setting.off)
		}
	}
	if class("role-manager") != "CassandraRoleManager" {
		return fmt.Errorf("the role-manager must be CassandraRoleManager, not %s", class("role-manager"))
	}
	if class("dynamic-data-masking-enabled") == "false" {
		return errors.New("dynamic-data-masking-enabled cannot be false: masks always apply")
	}
	return nil
}
