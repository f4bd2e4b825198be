package cluster

import (
	"strings"
	"testing"
)

var snitchCases = []struct{ content, want string }{
	{"# dc=no\n DC = east \r\nrack=r1\r\nprefer_local=true", "east/r1"},
	{"\xef\xbb\xbfdc: east\nrack r1\ndc_suffix=_a\n", "east_a/r1"},
	{"\xff\xfed\x00c\x00=\x00e\x00\n\x00r\x00a\x00c\x00k\x00=\x00r\x00", "e/r"},
	{"127.0.0.1=A:1\n127.0.0.2 = B : 2\ndefault=C:3", "B/2"},
	{"127.0.0.2\\:7000=B:2", "B/2"},
	{"fe80\\:0\\:0\\:0\\:0\\:0\\:0\\:1=A:1\nDefault=C:3", "C/3"},
	{"dc=east", "both dc and rack"},
	{"127.0.0.1=A:1", "nor 127.0.0.2=DC:RACK"},
	{"default=C", "not of the form"},
}

func TestParseSnitch(t *testing.T) {
	for _, c := range snitchCases {
		datacenter, rack, err := parseSnitch([]byte(c.content), host(2))
		if err == nil && datacenter+"/"+rack != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %s/%s and %v, want %s", c.content, datacenter, rack, err, c.want)
		}
	}
}

func FuzzParseSnitch(f *testing.F) {
	for _, c := range snitchCases {
		f.Add([]byte(c.content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if datacenter, rack, err := parseSnitch(content, host(2)); err == nil && (datacenter == "" || rack == "") {
			t.Errorf("got %q and %q", datacenter, rack)
		}
	})
}
