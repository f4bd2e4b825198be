package cluster

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadSnitchFile returns the datacenter and rack that one of Cassandra's snitch files gives the node at an address.
// The content tells whether it is a cassandra-rackdc.properties or a cassandra-topology.properties.
func ReadSnitchFile(path string, address netip.Addr) (datacenter, rack string, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	if datacenter, rack, err = parseSnitch(content, address); err != nil {
		return "", "", fmt.Errorf("%s: %w", path, err)
	}
	return datacenter, rack, nil
}

func parseSnitch(content []byte, address netip.Addr) (datacenter, rack string, err error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil {
		return "", "", err
	}
	properties := parseProperties(string(text))
	if datacenter, rack = properties["dc"], properties["rack"]; datacenter != "" && rack != "" {
		return datacenter + properties["dc_suffix"], rack, nil
	} else if datacenter != "" || rack != "" {
		return "", "", fmt.Errorf("both dc and rack must be set, but they are %q and %q", datacenter, rack)
	}
	place := cmp.Or(properties[address.Unmap().String()], properties["default"])
	if place == "" {
		return "", "", fmt.Errorf("it sets neither dc and rack, nor %s=DC:RACK, nor default=DC:RACK", address)
	}
	datacenter, rack, _ = strings.Cut(place, ":")
	if datacenter, rack = strings.TrimSpace(datacenter), strings.TrimSpace(rack); datacenter == "" || rack == "" {
		return "", "", fmt.Errorf("%q is not of the form DC:RACK", place)
	}
	return datacenter, rack, nil
}

// parseProperties reads the lines of a Java properties file. Keys come back in lower case, and addresses in their standard form.
func parseProperties(text string) map[string]string {
	properties := map[string]string{}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		// A backslash escapes the colons of an IPv6 address.
		line = strings.TrimSpace(strings.ReplaceAll(line, `\:`, ":"))
		end := strings.IndexByte(line, '=')
		if end < 0 {
			end = strings.IndexAny(line, ": \t")
		}
		if end < 0 || line[0] == '#' || line[0] == '!' {
			continue
		}
		key := strings.ToLower(strings.TrimSpace(line[:end]))
		if withPort, err := netip.ParseAddrPort(key); err == nil {
			key = withPort.Addr().Unmap().String()
		} else if ip, err := netip.ParseAddr(key); err == nil {
			key = ip.Unmap().String()
		}
		properties[key] = strings.TrimSpace(strings.TrimLeft(line[end:], "=: \t"))
	}
	return properties
}
