package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// rejection is our reason to refuse a certificate.
type rejection struct{ error }

func reject(cert *x509.Certificate, format string, args ...any) error {
	return rejection{fmt.Errorf("the certificate of '%s' %s", cert.Subject.CommonName, fmt.Sprintf(format, args...))}
}

// serverConfig leaves all checks to VerifyConnection, whose errors can name the certificate.
func (c *credentials) serverConfig(peers Peers) *tls.Config {
	// A ticket would outlast a change of authorities.
	config := &tls.Config{Certificates: []tls.Certificate{c.own}, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
	switch peers {
	case CertifiedClients:
		config.ClientAuth, config.VerifyConnection = tls.RequireAnyClientCert, c.checkClient
	case Nodes:
		config.ClientAuth, config.VerifyConnection, config.MinVersion = tls.RequireAnyClientCert, c.checkNode, tls.VersionTLS13
	}
	return config
}

// dialConfig is for reaching a node. It puts checkNode in the place of the usual check, which is for a host name.
func (c *credentials) dialConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.own}, MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: c.checkNode}
}

func (c *credentials) checkClient(state tls.ConnectionState) error {
	_, err := c.verify(state.PeerCertificates, x509.ExtKeyUsageClientAuth)
	return err
}

func (c *credentials) checkNode(state tls.ConnectionState) error {
	_, err := c.verifyNode(state.PeerCertificates)
	return err
}

// verifyNode returns the chain from a node's certificate to its authority.
func (c *credentials) verifyNode(shown []*x509.Certificate) ([]*x509.Certificate, error) {
	if _, err := c.verify(shown, x509.ExtKeyUsageClientAuth); err != nil {
		return nil, err
	}
	if !slices.Contains(shown[0].Subject.OrganizationalUnit, NodeName) {
		return nil, reject(shown[0], "is not a node's: its subject lacks OU=%s", NodeName)
	}
	return c.verify(shown, x509.ExtKeyUsageServerAuth)
}

func (c *credentials) verify(shown []*x509.Certificate, usage x509.ExtKeyUsage) ([]*x509.Certificate, error) {
	if len(shown) == 0 {
		return nil, rejection{errors.New("no certificate was shown")}
	}
	leaf, intermediates := shown[0], x509.NewCertPool()
	for _, cert := range shown[1:] {
		intermediates.AddCert(cert)
	}
	if err := checkDates(leaf); err != nil {
		return nil, err
	}
	chains, err := leaf.Verify(x509.VerifyOptions{Roots: c.authorities, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{usage}})
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return nil, reject(leaf, "is from the authority '%s', which is not in this node's %s", leaf.Issuer.CommonName, caFile)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		if err := checkDates(invalid.Cert); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, reject(leaf, "is not valid here: %v", err)
	}
	return chains[0], nil
}

func checkDates(cert *x509.Certificate) error {
	switch now := time.Now(); {
	case now.After(cert.NotAfter):
		return reject(cert, "expired at %s", cert.NotAfter.Format(time.RFC3339))
	case now.Before(cert.NotBefore):
		return reject(cert, "is not valid before %s; check the clocks", cert.NotBefore.Format(time.RFC3339))
	}
	return nil
}
