package function

import (
	"slices"
	"strings"

	"github.com/sibyldb/sibyl/internal/cql"
)

// Cast returns the name of the function behind CAST(... AS kind). It need not exist.
func Cast(kind cql.Kind) string { return "cast_as_" + kind.String() }

func (l *library) addCasts() {
	add := func(f *Function) { l.add(Cast(f.Result.Kind), f) }
	for _, from := range numericTypes {
		for _, to := range numericTypes {
			if to != from && to != cql.Counter {
				add(scalar(to, func(args [][]byte) ([]byte, error) { return convert(from, to, args[0]) }, from))
			}
		}
	}
	printable := []*cql.Type{cql.Boolean, cql.Inet, cql.UUID, cql.TimeUUID, cql.Timestamp, cql.Date, cql.Time}
	for _, from := range slices.Concat(numericTypes, printable) {
		format := func(value []byte) []byte { return []byte(strings.Trim(from.Format(value), "'")) }
		add(unary(from, cql.ASCII, format))
		add(unary(from, cql.Text, format))
	}
	add(unary(cql.ASCII, cql.Text, identity))
	add(convertInstant(cql.TimeUUID, cql.Date))
	add(convertInstant(cql.Timestamp, cql.Date))
	add(convertInstant(cql.TimeUUID, cql.Timestamp))
	add(convertInstant(cql.Date, cql.Timestamp))
}

func identity(value []byte) []byte { return value }
