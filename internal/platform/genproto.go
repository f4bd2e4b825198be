//go:build requirements

package platform

// Pebble's dependencies ask for an old genproto, which shares packages with the
// one that gRPC needs. This import keeps a newer one in go.mod; without it,
// go mod tidy fails with an ambiguous import in any module that uses Sibyl.
import _ "google.golang.org/genproto/protobuf/ptype"
