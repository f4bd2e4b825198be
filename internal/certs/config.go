package certs

import "crypto/tls"

// ServerConfig is for a server that does its own handshakes. Each connection gets the folder's latest certificate.
func (f *Folder) ServerConfig() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return f.current.Load().server, nil }}
}
