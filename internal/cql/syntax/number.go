package syntax

import (
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// In a shape, x stands for a hexadecimal digit and 9 for a decimal one.
const (
	uuidShape         = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
	uuidFirstGroup    = 8
	dateDurationShape = "P9999-99-99T99:99:99"
)

func hasShape(s, shape string) bool {
	if len(s) < len(shape) {
		return false
	}
	for i := range len(shape) {
		want := shape[i]
		if matches := want == 'x' && isHexDigit(s[i]) || want == '9' && isDigit(s[i]) || want != 'x' && want == s[i]; !matches {
			return false
		}
	}
	return true
}

// scanNumber reads a constant that starts with a digit.
func scanNumber(s string) token {
	if hasShape(s, uuidShape) {
		return constant(cql.UUIDLiteral, len(uuidShape), s[:len(uuidShape)])
	}
	if hasPrefixFold(s, "0x") {
		end := skip(s, 2, isHexDigit)
		return constant(cql.HexLiteral, end, s[:end])
	}
	kind, end := decimalLength(s)
	if kind == cql.IntegerLiteral && end < uuidFirstGroup && end < len(s) && isHexDigit(s[end]) {
		return bad(skip(s, end, isWordByte), "this is neither a number nor a uuid; a number needs a space before a keyword")
	}
	return constant(kind, end, s[:end])
}

// decimalLength measures the integer, float or duration such as 1h30m that s starts with.
func decimalLength(s string) (cql.LiteralKind, int) {
	if length := durationLength(s); length > 0 {
		return cql.DurationLiteral, length
	}
	kind, end := cql.IntegerLiteral, skip(s, 0, isDigit)
	// In [1..2] the dots are a range. In [1...2] the first belongs to a float.
	if rest := s[end:]; strings.HasPrefix(rest, ".") && (!strings.HasPrefix(rest, "..") || strings.HasPrefix(rest, "...")) {
		kind, end = cql.FloatLiteral, skip(s, end+1, isDigit)
	}
	if hasPrefixFold(s[end:], "e") {
		digits := end + 1
		if digits < len(s) && (s[digits] == '+' || s[digits] == '-') {
			digits++
		}
		if after := skip(s, digits, isDigit); after > digits {
			kind, end = cql.FloatLiteral, after
		}
	}
	return kind, end
}

// durationLength measures the numbers with units that s starts with.
func durationLength(s string) int {
	end := 0
	for {
		digits := skip(s, end, isDigit)
		unit := unitLength(s[digits:])
		if digits == end || unit == 0 {
			return end
		}
		end = digits + unit
	}
}

func unitLength(s string) int {
	// Most numbers are followed by a space or a symbol, and those sort before the letters.
	if s == "" || s[0] < 'A' {
		return 0
	}
	if strings.HasPrefix(s, "µs") || strings.HasPrefix(s, "µS") {
		return len("µs")
	}
	for _, unit := range [...]string{"mo", "ms", "us", "ns", "y", "w", "d", "h", "m", "s"} {
		if hasPrefixFold(s, unit) {
			return len(unit)
		}
	}
	return 0
}

// isoDurationLength measures the ISO 8601 duration that s starts with, or returns 0. Its letters must be capitals.
func isoDurationLength(s string) int {
	if !strings.HasPrefix(s, "P") {
		return 0
	}
	if hasShape(s, dateDurationShape) {
		return len(dateDurationShape)
	}
	if end := skipDesignated(s, 1, "W"); end > 1 {
		return end
	}
	end := skipDesignated(s, 1, "YMD")
	if strings.HasPrefix(s[end:], "T") {
		if after := skipDesignated(s, end+1, "HMS"); after > end+1 {
			return after
		}
	}
	if end == 1 {
		return 0
	}
	return end
}

// skipDesignated skips numbers that are each followed by one of the letters, in that order.
func skipDesignated(s string, offset int, letters string) int {
	for i := range len(letters) {
		if end := skip(s, offset, isDigit); end > offset && end < len(s) && s[end] == letters[i] {
			offset = end + 1
		}
	}
	return offset
}
