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

// overwrittenKeys are those that the cassandra image always sets from its variables, so that files often hold stale values.
var overwrittenKeys = []string{"listen_address", "broadcast_address", "rpc_address", "broadcast_rpc_address", "seed_provider"}

// fillFromCassandraYAML takes the settings that Sibyl shares with Cassandra, and returns the other keys.
func fillFromCassandraYAML(flags *pflag.FlagSet, path string) (unused []string, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file map[string]yaml.Node
	var asked protections
	if err := cmp.Or(yaml.Unmarshal(data, &file), yaml.Unmarshal(data, &asked)); err != nil {
		return nil, err
	}
	if err := asked.fill(flags); err != nil {
		return nil, err
	}
	delete(file, "authenticator")
	for _, key := range slices.Sorted(maps.Keys(file)) {
		node := file[key]
		// Before Cassandra 4.1, the unit was in the key.
		name, inMilliseconds := strings.CutSuffix(key, "_in_ms")
		if inMilliseconds && node.Tag == "!!int" {
			node.SetString(node.Value + "ms")
		}
		switch flag := flags.Lookup(cmp.Or(cassandraKeys[name], strings.ReplaceAll(name, "_", "-"))); {
		case flag == nil || flag.Name == configFlag || slices.Contains(overwrittenKeys, key):
			unused = append(unused, key)
		case !flag.Changed:
			if err := setFromNode(flags, flag, &node); err != nil {
				return nil, fmt.Errorf("line %d: %w", node.Line, err)
			}
		}
	}
	return unused, nil
}

// protections are the settings of cassandra.yaml that it would be unsafe to pass over.
type protections struct {
	Authenticator className
	Clients       struct {
		Enabled           bool
		RequireClientAuth bool `yaml:"require_client_auth"`
	} `yaml:"client_encryption_options"`
	Nodes struct {
		Encryption string `yaml:"internode_encryption"`
	} `yaml:"server_encryption_options"`
	Disk  struct{ Enabled bool } `yaml:"transparent_data_encryption_options"`
	Audit struct{ Enabled bool } `yaml:"audit_logging_options"`
}

func (p protections) fill(flags *pflag.FlagSet) error {
	switch {
	case p.Clients.Enabled && !flags.Changed("client-tls"):
		return errors.New("client_encryption_options is enabled, but Sibyl reads no Java keystore; set SIBYL_CLIENT_TLS to a folder of PEM files")
	case cmp.Or(p.Nodes.Encryption, "none") != "none" && !flags.Changed("node-tls"):
		return errors.New("internode_encryption is on, but Sibyl reads no Java keystore; set SIBYL_NODE_TLS to a folder from sibyl certs")
	case p.Disk.Enabled:
		return errors.New("Sibyl does not support transparent_data_encryption_options; encrypt the volume")
	case p.Audit.Enabled:
		return errors.New("Sibyl does not support audit_logging_options")
	case p.Clients.Enabled && p.Clients.RequireClientAuth:
		if err := fillFlag(flags, "require-client-cert", "true"); err != nil {
			return err
		}
	}
	switch strings.TrimPrefix(string(p.Authenticator), "org.apache.cassandra.auth.") {
	case "", "AllowAllAuthenticator":
		return nil
	case "PasswordAuthenticator":
		return fillFlag(flags, "auth", "true")
	}
	return fmt.Errorf("Sibyl does not support the authenticator %s", p.Authenticator)
}

// className is written as a name or, since Cassandra 5.0, as a map with class_name.
type className string

func (c *className) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode((*string)(c))
	}
	var class struct {
		Name className `yaml:"class_name"`
	}
	err := node.Decode(&class)
	*c = class.Name
	return err
}
