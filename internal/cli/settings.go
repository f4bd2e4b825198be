package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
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
	// Nodes keep each value as it was typed. Decoded, rack 010 would become 8.
	var file map[string]yaml.Node
	if err := yaml.Unmarshal(data, &file); err != nil {
		return err
	}
	keyOf := map[*pflag.Flag]string{}
	for _, key := range slices.Sorted(maps.Keys(file)) {
		lower := strings.ToLower(key)
		flag := flags.Lookup(cmp.Or(cassandraKeys[lower], strings.ReplaceAll(lower, "_", "-")))
		switch {
		case flag == nil || flag.Name == configFlag:
			return fmt.Errorf("there is no setting named %s; see sibyl serve --help", key)
		case keyOf[flag] != "":
			return fmt.Errorf("%s and %s are the same setting; keep one", keyOf[flag], key)
		}
		keyOf[flag] = key
		if node := file[key]; !flag.Changed {
			if err := setFromNode(flags, flag, &node); err != nil {
				return fmt.Errorf("line %d: %w", node.Line, err)
			}
		}
	}
	return nil
}

// setFromNode takes one value, none or, for a flag that may be repeated, a list.
func setFromNode(flags *pflag.FlagSet, flag *pflag.Flag, node *yaml.Node) error {
	nodes := []*yaml.Node{node}
	if _, repeats := flag.Value.(pflag.SliceValue); repeats && node.Kind == yaml.SequenceNode {
		nodes = node.Content
	}
	for _, node := range nodes {
		var value *string
		if node.Decode(&value) != nil {
			return fmt.Errorf("%s takes a single value here", flag.Name)
		}
		if value == nil {
			continue
		}
		if err := flags.Set(flag.Name, *value); err != nil {
			return err
		}
	}
	return nil
}
