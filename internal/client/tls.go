package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/sibyldb/sibyl/internal/script"
)

// TLS encrypts the connections. Setting any field turns it on.
type TLS struct {
	Enabled bool
	// CAFile holds, in PEM, the authorities to trust in place of the system's.
	CAFile string
	// CertFile and KeyFile are the client's certificate, in PEM. KeyFile defaults to CertFile.
	CertFile, KeyFile string
	// ServerName is the name that every node's certificate must have. It defaults to the address dialled.
	ServerName string
	// SkipVerify accepts any certificate.
	SkipVerify bool
}

// AddFlags declares the flags that set t. The first is named as in nodetool and cqlsh.
func (t *TLS) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&t.Enabled, "ssl", false, "connect with TLS; each --tls-* flag implies this")
	flags.StringVar(&t.CAFile, "tls-ca", "", "a PEM `file` of the authorities to trust in place of the system's")
	flags.StringVar(&t.CertFile, "tls-cert", "", "a PEM `file` with the client's certificate")
	flags.StringVar(&t.KeyFile, "tls-key", "", "a PEM `file` with its key, if that is not in --tls-cert")
	flags.StringVar(&t.ServerName, "tls-server-name", "", "the `name` in the nodes' certificates, if not their address")
	flags.BoolVar(&t.SkipVerify, "tls-skip-verify", false, "accept any certificate")
}

// load returns nil if TLS is off.
func (t TLS) load() (*tls.Config, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	config := &tls.Config{ServerName: t.ServerName, InsecureSkipVerify: t.SkipVerify}
	if t.CAFile != "" {
		pem, err := readPEM(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("CA file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("CA file %s holds no PEM certificate; export one from a Java truststore with keytool -exportcert -rfc", t.CAFile)
		}
	}
	if t.CertFile == "" && t.KeyFile != "" {
		return nil, errors.New("a client key needs its certificate too")
	}
	if t.CertFile != "" {
		certificate, err := readKeyPair(t.CertFile, cmp.Or(t.KeyFile, t.CertFile))
		if err != nil {
			return nil, fmt.Errorf("client certificate %s: %w", t.CertFile, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func readKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := readPEM(certFile)
	key, keyErr := readPEM(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

func readPEM(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(script.Decode(file))
}
