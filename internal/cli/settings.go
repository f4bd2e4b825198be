package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/knadh/koanf/parsers/yaml"
	"github.com/knadh/koanf/providers/rawbytes"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"
)

const configFlag = "config"

// cassandraKeys gives the flags that cassandra.yaml has under another name.
var cassandraKeys = map[string]string{"listen_address": "listen", "native_transport_port": "port"}

// fillFlags sets the flags that the command line left out: from SIBYL_* variables, and then from the config file.
func fillFlags(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "SIBYL_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !flag.Changed {
			if err := flags.Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variable, err))
			}
		}
	})
	path := flags.Lookup(configFlag).Value.String()
	if len(errs) > 0 || path == "" {
		return errors.Join(errs...)
	}
	if err := fillFromFile(flags, path); err != nil {
		return fmt.Errorf("config file %s: %w", path, err)
	}
	return nil
}

func fillFromFile(flags *pflag.FlagSet, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file := koanf.New(".")
	if err := file.Load(rawbytes.Provider(data), yaml.Parser()); err != nil {
		return err
	}
	for _, key := range file.Keys() {
		lower := strings.ToLower(key)
		flag := flags.Lookup(cmp.Or(cassandraKeys[lower], strings.ReplaceAll(lower, "_", "-")))
		if flag == nil || flag.Name == configFlag {
			return fmt.Errorf("there is no setting named %s; see sibyl serve --help", key)
		}
		if flag.Changed || file.Get(key) == nil {
			continue
		}
		values := file.Strings(key)
		if len(values) == 0 {
			values = []string{file.String(key)}
		}
		for _, value := range values {
			if err := flags.Set(flag.Name, value); err != nil {
				return err
			}
		}
	}
	return nil
}
