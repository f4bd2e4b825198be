package sibyl

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/sibyldb/sibyl/internal/admin"
	"github.com/sibyldb/sibyl/internal/certs"
	"github.com/sibyldb/sibyl/internal/web"
)

// ErrHTTPPort is Start's error, with the cause, when Config.HTTPPort cannot be opened.
var ErrHTTPPort = errors.New("cannot open the HTTP port")

// listenHTTP comes before all that may take long, so that probes are answered meanwhile.
func (n *Node) listenHTTP(at addresses) (err error) {
	c := n.config
	if !c.HTTP {
		return nil
	}
	var secured *tls.Config
	if c.ClientTLS != "" {
		// Probes have no certificate to show.
		folder, err := n.watchCertificates(c.ClientTLS, certs.AnyClient)
		if err != nil {
			return err
		}
		secured = folder.ServerConfig()
	}
	machine, _ := os.Hostname() // Without it, the other names still serve.
	n.web, err = web.Listen(netip.AddrPortFrom(at.listen, uint16(c.HTTPPort)), web.Config{
		Hosts: append([]string{machine, c.Listen, c.RPCAddress, c.BroadcastAddress, c.BroadcastRPCAddress}, c.HTTPHosts...),
		Login: n.loginHTTP, TLS: secured, Builds: n.builds, ViewLag: func() time.Duration { return n.parts.Derived.ViewLag() }, Logger: c.Logger,
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrHTTPPort, err)
	}
	c.Logger.Info("listening for HTTP", "url", n.web.URL())
	return nil
}

// attachHTTP lets the port tell of the node, which is now assembled.
func (n *Node) attachHTTP(parts *admin.Node) {
	if n.parts = parts; n.web != nil {
		n.web.Attach(parts)
	}
}

// loginHTTP admits those who may run nodetool tablestats, which shows the same.
func (n *Node) loginHTTP(user, password, remote string) error {
	if n.gate.Roles() == nil {
		return nil
	}
	from, err := netip.ParseAddrPort(remote)
	// A browser first asks without a login, which must not count as a failed one.
	if err != nil || user == "" {
		return errors.New("no login was given")
	}
	rights, err := n.gate.Admit(n.life, from.Addr().Unmap(), user, password)
	if err != nil {
		return err
	}
	return rights.MayCall("tablestats")
}

func (n *Node) builds() (builds []web.Build) {
	for family := range n.cluster.Log.State().Catalog.Families() {
		for _, index := range family.Indexes {
			kind := "local index"
			if index.IsGlobal() {
				kind = "global index"
			}
			builds = append(builds, web.Build{Keyspace: family.Keyspace.Name, Name: index.Name, Kind: kind, Ready: index.Ready})
		}
		for _, view := range family.Views {
			builds = append(builds, web.Build{Keyspace: family.Keyspace.Name, Name: view.Name, Kind: "view", Ready: view.Ready})
		}
	}
	return builds
}

// HTTPAddr returns the address and port of the page, the metrics and the probes. It is not valid without Config.HTTP.
func (n *Node) HTTPAddr() netip.AddrPort {
	if n.web == nil {
		return netip.AddrPort{}
	}
	return n.web.Addr()
}
