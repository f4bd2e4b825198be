package cql

const (
	// MaxNumberSize bounds a varint or decimal, in bytes, because turning one into
	// base ten takes more than linear time. It is also the limit of any key.
	MaxNumberSize = 1<<16 - 1
	// MaxElements bounds the elements of a collection or vector that a client gives, and the values in
	// a JSON text. Each takes far more memory while it is worked on than it does in a request.
	MaxElements = 1 << 20
	// MaxComputedSize bounds a value that is made from others. A user type's value has room for each
	// of its fields, and its JSON names them all, so that a short one can stand for a vast one.
	MaxComputedSize = 64 << 20
	// MaxResultSize is the largest frame that drivers accept, less room for its metadata.
	MaxResultSize = 255 << 20
)

// The errors for passing those limits.
var (
	ErrNumberTooLong    = Unsupported("varint or decimal values of 64 KiB or more")
	ErrComputedTooLarge = Invalidf("A computed value would be larger than %d MiB", MaxComputedSize>>20)
	ErrResultTooLarge   = Invalidf("The result is larger than %d MiB; turn paging on, or select less", MaxResultSize>>20)

	errTooManyElements = Invalidf("A collection, vector or JSON text may have at most %d elements", MaxElements)
)

// DescribedSize returns about how many bytes it takes to describe t to a client, with user types written out.
// It stops counting once that is more than limit.
func (t *Type) DescribedSize(limit int) int {
	const partSize = 16
	size := partSize + len(t.Keyspace) + len(t.Name)
	for i := 0; i < len(t.Params) && size <= limit; i++ {
		if t.Kind == KindUDT {
			size += len(t.Fields[i])
		}
		size += t.Params[i].DescribedSize(limit - size)
	}
	return size
}

// hasTooManyValues reports whether the lists and objects of a JSON text have more than MaxElements in all.
func hasTooManyValues(text []byte) bool {
	if len(text) <= 2*MaxElements {
		return false
	}
	count, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count > MaxElements
}
