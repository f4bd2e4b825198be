package cql

// Consistency is how many replicas must answer a request, numbered as in the native protocol.
type Consistency uint16

// The consistency levels.
const (
	Any Consistency = iota
	One
	Two
	Three
	Quorum
	All
	LocalQuorum
	EachQuorum
	Serial
	LocalSerial
	LocalOne
)

var consistencyNames = [...]string{
	"ANY", "ONE", "TWO", "THREE", "QUORUM", "ALL", "LOCAL_QUORUM", "EACH_QUORUM", "SERIAL", "LOCAL_SERIAL", "LOCAL_ONE",
}

// IsValid reports whether c is one of the levels.
func (c Consistency) IsValid() bool { return c <= LocalOne }

// IsSerial reports whether c is a level for transactions.
func (c Consistency) IsSerial() bool { return c == Serial || c == LocalSerial }

func (c Consistency) String() string { return consistencyNames[c] }
