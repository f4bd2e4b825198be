package cql

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Interval is a value of the duration type. Its fields do not differ in sign.
type Interval struct {
	Months, Days int32
	Nanos        int64
}

// An interval is stored as these three counts, each a zigzag vint.
const (
	countMonths = iota
	countDays
	countNanos
)

type intervalCounts [3]int64

var (
	countNames  = [...]string{"months", "days", "nanoseconds"}
	countLimits = intervalCounts{math.MaxInt32, math.MaxInt32, math.MaxInt64}
)

func (v Interval) counts() intervalCounts {
	return intervalCounts{int64(v.Months), int64(v.Days), v.Nanos}
}

func (c intervalCounts) interval() Interval {
	return Interval{Months: int32(c[countMonths]), Days: int32(c[countDays]), Nanos: c[countNanos]}
}

// DecodeInterval reads and checks a duration value.
func DecodeInterval(value []byte) (Interval, error) {
	var counts intervalCounts
	if len(value) < len(counts) {
		return Interval{}, Invalidf("Expected at least 3 bytes for a duration (%d)", len(value))
	}
	for i := range counts {
		zigzag, rest, ok := cutVint(value)
		if !ok {
			return Interval{}, Invalidf("Not enough bytes to read the %s of a duration", countNames[i])
		}
		n := int64(zigzag>>1) ^ -int64(zigzag&1)
		if n > countLimits[i] || n < -countLimits[i]-1 {
			return Interval{}, Invalidf("The duration %s must be a 32 bits integer but was: %d", countNames[i], n)
		}
		counts[i], value = n, rest
	}
	if slices.Min(counts[:]) < 0 && slices.Max(counts[:]) > 0 {
		return Interval{}, Invalidf("The duration months, days and nanoseconds must be all of the same sign (%d, %d, %d)",
			counts[countMonths], counts[countDays], counts[countNanos])
	}
	return counts.interval(), nil
}

// Encode returns v as a duration value.
func (v Interval) Encode() []byte {
	var value []byte
	for _, n := range v.counts() {
		value = appendVint(value, uint64(n<<1^n>>63))
	}
	return value
}

type durationUnit struct {
	symbol, name string
	count        int   // the count that it adds to
	size         int64 // by how much
}

// durationUnits are in the order that a duration must be written in.
var durationUnits = [...]durationUnit{
	{"y", "years", countMonths, 12},
	{"mo", "months", countMonths, 1},
	{"w", "weeks", countDays, 7},
	{"d", "days", countDays, 1},
	{"h", "hours", countNanos, int64(time.Hour)},
	{"m", "minutes", countNanos, int64(time.Minute)},
	{"s", "seconds", countNanos, int64(time.Second)},
	{"ms", "milliseconds", countNanos, int64(time.Millisecond)},
	{"us", "microseconds", countNanos, int64(time.Microsecond)},
	{"ns", "nanoseconds", countNanos, 1},
}

// appendDuration appends a duration such as 1y2mo3d. Zero appends nothing, as in Cassandra.
func appendDuration(dst []byte, v Interval) []byte {
	counts := v.counts()
	if slices.Min(counts[:]) < 0 {
		dst = append(dst, '-')
	}
	for _, unit := range durationUnits {
		if n := counts[unit.count] / unit.size; n != 0 && unit.symbol != "w" {
			dst = append(strconv.AppendInt(dst, max(n, -n), 10), unit.symbol...)
			counts[unit.count] %= unit.size
		}
	}
	return dst
}

// isoDurations match the forms of ISO 8601. Each group is named by its unit's symbol.
var isoDurations = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`^P(?:(?<y>\d+)Y)?(?:(?<mo>\d+)M)?(?:(?<d>\d+)D)?(?:T(?:(?<h>\d+)H)?(?:(?<m>\d+)M)?(?:(?<s>\d+)S)?)?$`),
		regexp.MustCompile(`^P(?<w>\d+)W$`),
		regexp.MustCompile(`^P(?<y>\d{4})-(?<mo>\d\d)-(?<d>\d\d)T(?<h>\d\d):(?<m>\d\d):(?<s>\d\d)$`),
	}
})

// fromISODuration rewrites an ISO 8601 duration with unit symbols. It returns other text unchanged.
func fromISODuration(text string) string {
	if !strings.HasPrefix(text, "P") {
		return text
	}
	for _, form := range isoDurations() {
		groups := form.FindStringSubmatch(text)
		if groups == nil {
			continue
		}
		var terms strings.Builder
		for i := 1; i < len(groups); i++ {
			// The 0 stands in for a missing group.
			terms.WriteString("0" + groups[i] + form.SubexpNames()[i])
		}
		return terms.String()
	}
	return text
}

func parseDuration(text string) ([]byte, error) {
	if text == "" {
		return Interval{}.Encode(), nil // This is how JSON shows zero.
	}
	unsigned, negative := strings.CutPrefix(text, "-")
	var counts intervalCounts
	rest, last := fromISODuration(unsigned), -1
	for {
		var digits string
		var unit int
		digits, unit, rest = cutDurationTerm(rest)
		switch {
		case digits == "" || unit < 0:
			return nil, Invalidf("Unable to convert '%s' to a duration", unsigned)
		case unit == last:
			return nil, Invalidf("Invalid duration. The %s are specified multiple times", durationUnits[unit].name)
		case unit < last:
			return nil, Invalidf("Invalid duration. The %s should be after %s", durationUnits[last].name, durationUnits[unit].name)
		}
		if err := counts.add(digits, durationUnits[unit]); err != nil {
			return nil, err
		}
		if last = unit; rest == "" {
			break
		}
	}
	if negative {
		counts = intervalCounts{-counts[countMonths], -counts[countDays], -counts[countNanos]}
	}
	return counts.interval().Encode(), nil
}

// cutDurationTerm reads a term such as 30m. Its unit is an index of durationUnits, or -1.
func cutDurationTerm(text string) (digits string, unit int, rest string) {
	tail := strings.TrimLeftFunc(text, isDigit)
	rest = strings.TrimLeftFunc(tail, func(c rune) bool { return !isDigit(c) })
	symbol := strings.Replace(strings.ToLower(tail[:len(tail)-len(rest)]), "µ", "u", 1)
	unit = slices.IndexFunc(durationUnits[:], func(u durationUnit) bool { return u.symbol == symbol })
	return text[:len(text)-len(tail)], unit, rest
}

func (c *intervalCounts) add(digits string, unit durationUnit) error {
	limit := countLimits[unit.count]
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n > (limit-c[unit.count])/unit.size {
		return Invalidf("Invalid duration. The total number of %s must be less or equal to %d", countNames[unit.count], limit)
	}
	c[unit.count] += n * unit.size
	return nil
}
