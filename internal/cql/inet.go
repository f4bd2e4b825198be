package cql

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
)

// parseInet reads a numeric address. Cassandra also looks up host names, which
// would let a client make the server query the network.
func parseInet(text string) ([]byte, error) {
	if value, ok := parseIPv4(text); ok {
		return value, nil
	}
	bare := text
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		bare = text[1 : len(text)-1]
	}
	if address, err := netip.ParseAddr(bare); err == nil && address.Is6() {
		return address.Unmap().AsSlice(), nil
	}
	return nil, Invalidf("Unable to make inet address from '%s'", text)
}

// parseIPv4 takes the forms that Java does: one to four decimal numbers, of
// which the last fills all the bytes that are left, so 127.1 is 127.0.0.1.
func parseIPv4(text string) ([]byte, bool) {
	var value []byte
	for size := 4; size > 0; size-- {
		field, rest, more := strings.Cut(text, ".")
		if !more {
			n, err := strconv.ParseUint(field, 10, 8*size)
			return append(value, encodeInt(int64(n), size)...), err == nil
		}
		n, err := strconv.ParseUint(field, 10, 8)
		if err != nil {
			break
		}
		value, text = append(value, byte(n)), rest
	}
	return nil, false
}

// appendInet appends an address as Java writes it, with all eight groups of IPv6.
func appendInet(dst, value []byte) []byte {
	if address, _ := netip.AddrFromSlice(value); address.Unmap().Is4() {
		return address.Unmap().AppendTo(dst)
	}
	for i := 0; i < len(value); i += 2 {
		if i > 0 {
			dst = append(dst, ':')
		}
		dst = strconv.AppendUint(dst, uint64(binary.BigEndian.Uint16(value[i:])), 16)
	}
	return dst
}
