package cql

var unsetMark [1]byte

// Unset is bound in place of a value to leave a column as it is. It is an empty
// slice that only IsUnset can tell from others, and is never stored.
var Unset = unsetMark[:0]

// IsUnset reports whether value is Unset.
func IsUnset(value []byte) bool { return cap(value) == 1 && &value[:1][0] == &unsetMark[0] }
