package sibyl

import (
	"errors"
	"strings"
	"testing"
)

func TestWhatEachOpenAddressNeeds(t *testing.T) {
	const open, loopback = "192.0.2.1", "127.0.0.1"
	nodes, clients := TLS{NodeTLS: "folder"}, TLS{ClientTLS: "folder", RequireClientCert: true}
	for _, c := range []struct {
		config  Config
		refusal string
	}{
		{Config{Listen: open, Auth: true, TLS: nodes}, ""},
		{Config{Listen: loopback, RPCAddress: open, Auth: true}, "without TLS between nodes,"},
		{Config{Listen: open}, "without logins and TLS between nodes,"},
		{Config{Listen: open, Auth: true, TLS: clients}, "without TLS between nodes,"},
		{Config{Listen: open, RPCAddress: loopback, Auth: true}, "without TLS between nodes,"},
		{Config{Listen: open, RPCAddress: loopback, TLS: nodes}, "listen address 192.0.2.1 is not a loopback address: without logins,"},
		{Config{Listen: loopback, RPCAddress: open, TLS: clients}, "RPC address 192.0.2.1 is not a loopback address: without logins and TLS between nodes,"},
	} {
		_, err := c.config.addresses(t.Context())
		if errors.Is(err, ErrInsecure) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v gave %v; want %q", c.config, err, c.refusal)
		}
	}
}

func TestBadTLSSettingsStopTheStart(t *testing.T) {
	for phrase, settings := range map[string]TLS{
		"without TLS for clients":                {RequireClientCert: true},
		"cannot use the certificates in nodes":   {NodeTLS: "nodes"},
		"cannot use the certificates in clients": {ClientTLS: "clients"},
	} {
		requireRefusal(t, setup{Config: Config{InMemory: true, TLS: settings}}, phrase)
	}
}
