package form

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sibyldb/sibyl/internal/cql"
)

const (
	sinceEpoch = "UNITS_SINCE_EPOCH"
	// minMillisDigits tells milliseconds since 1973 from seconds, a spreadsheet's day numbers and 20240131.
	minMillisDigits = 12
)

var epochUnits = map[string]time.Duration{
	"SECONDS": time.Second, "MILLISECONDS": time.Millisecond, "MICROSECONDS": time.Microsecond, "NANOSECONDS": time.Nanosecond,
}

// layoutParts gives Go's layout for each run of letters in one of Java's patterns.
var layoutParts = map[string]string{
	"yyyy": "2006", "uuuu": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2",
	"EEEE": "Monday", "EEE": "Mon", "HH": "15", "H": "15", "hh": "03", "h": "3", "mm": "04", "ss": "05", "a": "PM",
	"SSS": "000", "SSSSSS": "000000", "SSSSSSSSS": "000000000", "X": "Z07", "XX": "Z0700", "XXX": "Z07:00", "Z": "-0700",
}

func (p *Parser) setCalendar(c Conventions) (err error) {
	if p.zone, err = time.LoadLocation(c.TimeZone); err != nil {
		return fmt.Errorf("-timeZone takes a name such as Europe/Paris, not %q", c.TimeZone)
	}
	if c.Timestamp == sinceEpoch || c.Unit != "" {
		if p.epochUnit = epochUnits[strings.ToUpper(cmp.Or(c.Unit, "MILLISECONDS"))]; p.epochUnit == 0 {
			return fmt.Errorf("--codec.unit takes SECONDS, MILLISECONDS, MICROSECONDS or NANOSECONDS, not %q", c.Unit)
		}
	}
	if p.date, err = layoutOf(c.Date); err != nil {
		return fmt.Errorf("--codec.date: %w", err)
	}
	if p.time, err = layoutOf(c.Time); err != nil {
		return fmt.Errorf("--codec.time: %w", err)
	}
	if p.timestamp, err = layoutOf(strings.TrimPrefix(c.Timestamp, sinceEpoch)); err != nil {
		return fmt.Errorf("--codec.timestamp: %w", err)
	}
	return nil
}

func layoutOf(pattern string) (string, error) {
	var layout strings.Builder
	for rest := pattern; rest != ""; {
		switch c := rest[0]; {
		case c == '\'':
			var literal string
			literal, rest, _ = strings.Cut(rest[1:], "'")
			layout.WriteString(literal)
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			after := strings.TrimLeft(rest, rest[:1])
			letters := rest[:len(rest)-len(after)]
			part, ok := layoutParts[letters]
			if !ok {
				return "", fmt.Errorf("%q in %q is not supported; write a pattern such as dd/MM/yyyy HH:mm:ss", letters, pattern)
			}
			layout.WriteString(part)
			rest = after
		default:
			layout.WriteByte(c)
			rest = rest[1:]
		}
	}
	return layout.String(), nil
}

func (p *Parser) parseDate(text string) ([]byte, error) {
	iso := strings.TrimSuffix(text, " 00:00:00")
	if p.date != "" {
		day, err := time.Parse(p.date, text)
		if err != nil {
			return nil, fmt.Errorf("%s is not a date as --codec.date describes it", Excerpt(text))
		}
		iso = day.Format(time.DateOnly)
	}
	// CQL would take a number for a count of days from six million years ago.
	if value, err := cql.Date.ParseLiteral(cql.StringLiteral, iso); err == nil && strings.Count(iso, "-") >= 2 {
		return value, nil
	}
	return nil, fmt.Errorf("%s is not a date such as 2024-01-31; give its pattern, as in --codec.date dd/MM/yyyy, or format a day number as a date", Excerpt(text))
}

func (p *Parser) parseTime(text string) ([]byte, error) {
	iso := text
	if p.time != "" {
		clock, err := time.Parse(p.time, text)
		if err != nil {
			return nil, fmt.Errorf("%s is not a time as --codec.time describes it", Excerpt(text))
		}
		iso = clock.Format("15:04:05.999999999")
	} else if strings.Count(text, ":") == 1 {
		iso += ":00"
	}
	if value, err := cql.Time.ParseLiteral(cql.StringLiteral, iso); err == nil && strings.Contains(iso, ":") {
		return value, nil
	}
	return nil, fmt.Errorf("%s is not a time such as 13:30:00; give its pattern, as in --codec.time 'h:mm a'", Excerpt(text))
}

// isoTimestamp groups a timestamp's date, and its zone if it has one.
var isoTimestamp = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([+-]?\d{4,}-\d\d-\d\d)(?:[T ]\d+:\d+(?::\d+(?:\.\d*)?)?)?(.*)$`)
})

func (p *Parser) parseTimestamp(text string) ([]byte, error) {
	if p.timestamp != "" {
		instant, err := time.ParseInLocation(p.timestamp, text, p.zone)
		if err != nil {
			return nil, fmt.Errorf("%s is not a timestamp as --codec.timestamp describes it", Excerpt(text))
		}
		return cql.EncodeInt64(instant.UnixMilli()), nil
	}
	if layout := p.usualLayout(text); layout != "" {
		if instant, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return cql.EncodeInt64(instant.UnixMilli()), nil
		}
	}
	if count, err := strconv.ParseInt(text, 10, 64); err == nil {
		return p.sinceEpoch(count, text)
	}
	// CQL would take 01-02-24 for a day in the year 1, and 30 February for the month's last day.
	if groups := isoTimestamp().FindStringSubmatch(text); groups != nil && dayExists(groups[1]) {
		zoned := text
		if groups[2] == "" && p.zone != time.UTC {
			zoned += " " + p.zone.String()
		}
		if value, err := cql.Timestamp.ParseLiteral(cql.StringLiteral, zoned); err == nil {
			return value, nil
		}
	}
	return nil, fmt.Errorf("%s is not a timestamp such as 2024-01-31 13:30:00; give its pattern, as in --codec.timestamp 'dd/MM/yyyy HH:mm'", Excerpt(text))
}

// usualLayout returns the layout that a timestamp seems to have, or "". That is far quicker than trying all that CQL allows.
func (p *Parser) usualLayout(text string) string {
	if len(text) < len(time.DateTime) {
		return ""
	}
	layouts := [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05"}
	if text[len(time.DateOnly)] == ' ' {
		layouts = [...]string{time.DateTime + "Z07:00", time.DateTime + "Z0700", time.DateTime}
	}
	switch zone := strings.TrimLeft(text[len(time.DateTime):], ".0123456789"); {
	case len(zone) == len("+0100"):
		return layouts[1]
	case zone != "":
		return layouts[0]
	case p.zone == time.UTC:
		return layouts[2]
	}
	return ""
}

// dayExists checks a date within its cycle of 400 years, since a timestamp's years go further than any date's.
func dayExists(date string) bool {
	_, err := time.Parse(time.DateOnly, date[len(date)-len(time.DateOnly):])
	return err == nil
}

func (p *Parser) sinceEpoch(count int64, text string) ([]byte, error) {
	switch unit := cmp.Or(p.epochUnit, time.Millisecond); {
	case p.epochUnit == 0 && len(strings.TrimLeft(text, "+-")) < minMillisDigits:
		return nil, fmt.Errorf("the timestamp %s could count days, seconds or milliseconds; give its unit since 1970, as in --codec.unit SECONDS, "+
			"or its pattern with --codec.timestamp", text)
	case unit <= time.Millisecond:
		return cql.EncodeInt64(count / int64(time.Millisecond/unit)), nil
	case count > math.MaxInt64/1000 || count < math.MinInt64/1000:
		return nil, fmt.Errorf("%s seconds are too many for a timestamp", text)
	}
	return cql.EncodeInt64(count * 1000), nil
}
