package function

import (
	"encoding/binary"
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cql"
)

const (
	day            = 24 * time.Hour
	millisPerDay   = int64(day / time.Millisecond)
	nanosPerMilli  = int64(time.Millisecond)
	dateOfUnixZero = 1 << 31
)

func (l *library) addTime() {
	l.add("uuid", generator(cql.UUID, func(time.Time) []byte { id := uuid.New(); return id[:] }))
	l.add("now", generator(cql.TimeUUID, cql.NewTimeUUID))
	l.addWithOldName("current_timeuuid", generator(cql.TimeUUID, cql.NewTimeUUID))
	for _, t := range []*cql.Type{cql.Timestamp, cql.Date} {
		l.addWithOldName("current_"+t.String(), generator(t, func(now time.Time) []byte { return fromMillis(t, now.UnixMilli()) }))
	}
	l.addWithOldName("current_time", generator(cql.Time, func(now time.Time) []byte {
		return cql.EncodeInt64(int64(now.Sub(now.Truncate(day))))
	}))

	l.addWithOldName("min_timeuuid", unary(cql.Timestamp, cql.TimeUUID, func(value []byte) []byte { return cql.MinTimeUUID(cql.DecodeInt(value)) }))
	l.addWithOldName("max_timeuuid", unary(cql.Timestamp, cql.TimeUUID, func(value []byte) []byte { return cql.MaxTimeUUID(cql.DecodeInt(value)) }))
	l.addWithOldName("to_date", convertInstant(cql.TimeUUID, cql.Date), convertInstant(cql.Timestamp, cql.Date))
	l.addWithOldName("to_timestamp", convertInstant(cql.TimeUUID, cql.Timestamp), convertInstant(cql.Date, cql.Timestamp))
	for _, t := range []*cql.Type{cql.TimeUUID, cql.Timestamp, cql.Date} {
		l.addWithOldName("to_unix_timestamp", convertInstant(t, cql.Bigint))
	}

	l.add("floor",
		floorInstant(cql.Timestamp, cql.Timestamp, cql.Duration), floorInstant(cql.Timestamp, cql.Timestamp, cql.Duration, cql.Timestamp),
		floorInstant(cql.Timestamp, cql.TimeUUID, cql.Duration), floorInstant(cql.Timestamp, cql.TimeUUID, cql.Duration, cql.Timestamp),
		floorInstant(cql.Date, cql.Date, cql.Duration), floorInstant(cql.Date, cql.Date, cql.Duration, cql.Date),
		scalar(cql.Time, floorTime, cql.Time, cql.Duration).monotonic())
}

func generator(t *cql.Type, generate func(now time.Time) []byte) *Function {
	return &Function{Result: t, generate: generate}
}

// toMillis returns the milliseconds since 1970 of a timestamp, date or timeuuid.
func toMillis(t *cql.Type, value []byte) int64 {
	switch t {
	case cql.TimeUUID:
		return cql.TimeUUIDMillis(value)
	case cql.Date:
		return (int64(binary.BigEndian.Uint32(value)) - dateOfUnixZero) * millisPerDay
	}
	return cql.DecodeInt(value)
}

// fromMillis returns a timestamp, bigint or date. Like Cassandra, it rounds a time before 1970 up to a date.
func fromMillis(t *cql.Type, millis int64) []byte {
	if t == cql.Date {
		days := time.UnixMilli(millis).Unix() / int64(day/time.Second)
		return binary.BigEndian.AppendUint32(nil, uint32(days+dateOfUnixZero))
	}
	return cql.EncodeInt64(millis)
}

func convertInstant(from, to *cql.Type) *Function {
	return unary(from, to, func(value []byte) []byte { return fromMillis(to, toMillis(from, value)) }).monotonic()
}

// addMonths keeps the day of the month, or takes the last day of a month that is too short.
func addMonths(millis, months int64) int64 {
	if months == 0 {
		return millis
	}
	start := time.UnixMilli(millis).UTC()
	end := start.AddDate(0, int(months), 0)
	if end.Day() != start.Day() {
		end = end.AddDate(0, 0, -end.Day())
	}
	return end.UnixMilli()
}

// fixedMillis returns the length of an interval without its months.
func fixedMillis(interval cql.Interval) int64 {
	return int64(interval.Days)*millisPerDay + interval.Nanos/nanosPerMilli
}

// precisionOf returns the unit of a timestamp or a date, and whether interval is a whole number of them.
func precisionOf(t *cql.Type, interval cql.Interval) (unit string, whole bool) {
	if t == cql.Date {
		return "day", interval.Nanos == 0
	}
	return "millisecond", interval.Nanos%nanosPerMilli == 0
}

// move returns the operator that adds a duration to a timestamp or date, or with a sign of -1 subtracts it.
func move(t *cql.Type, sign int64) *Function {
	return scalar(t, func(args [][]byte) ([]byte, error) {
		interval, err := cql.DecodeInterval(args[1])
		if err != nil {
			return nil, err
		}
		if unit, whole := precisionOf(t, interval); !whole {
			return nil, fmt.Errorf("The duration must have a %s precision. Was: %s", unit, cql.Duration.Format(args[1]))
		}
		return fromMillis(t, addMonths(toMillis(t, args[0]), sign*int64(interval.Months))+sign*fixedMillis(interval)), nil
	}, t, cql.Duration)
}

// floorInstant returns floor(time, step) or floor(time, step, start). Start is otherwise 1970.
func floorInstant(result *cql.Type, params ...*cql.Type) *Function {
	return scalar(result, func(args [][]byte) ([]byte, error) {
		step, err := floorStep(args[1])
		if err != nil {
			return nil, err
		}
		if unit, whole := precisionOf(result, step); !whole {
			subject := "The floor"
			if result == cql.Date {
				subject = "The floor on date values"
			}
			return nil, cql.Invalidf("%s cannot be computed for the %s duration as precision is below 1 %s", subject, cql.Duration.Format(args[1]), unit)
		}
		millis, start := toMillis(params[0], args[0]), int64(0)
		if len(args) > 2 {
			start = toMillis(params[2], args[2])
		}
		if start > millis {
			return nil, cql.Invalidf("The floor function starting time is greater than the provided time")
		}
		return fromMillis(result, floorMillis(millis, start, step)), nil
	}, params...).monotonic()
}

func floorStep(value []byte) (cql.Interval, error) {
	step, err := cql.DecodeInterval(value)
	if step.Months < 0 || step.Days < 0 || step.Nanos < 0 {
		return step, cql.Invalidf("Negative durations are not supported by the floor function")
	}
	return step, err
}

// floorMillis returns the last time up to millis that is a whole number of steps after start.
func floorMillis(millis, start int64, step cql.Interval) int64 {
	fixed := fixedMillis(step)
	if step.Months == 0 {
		if fixed == 0 {
			return millis
		}
		return millis - (millis-start)%fixed
	}
	after := func(steps int64) int64 { return addMonths(start, steps*int64(step.Months)) + steps*fixed }
	from, to := time.UnixMilli(start).UTC(), time.UnixMilli(millis).UTC()
	steps := (12*int64(to.Year()-from.Year()) + int64(to.Month()-from.Month())) / int64(step.Months)
	if fixed == 0 {
		// Cassandra counts calendar months here, whatever day of its month start is.
		return after(steps)
	}
	steps = min(steps, (millis-start)/fixed, math.MaxInt32)
	return after(int64(sort.Search(int(steps), func(i int) bool { return after(int64(i)+1) > millis })))
}

func floorTime(args [][]byte) ([]byte, error) {
	step, err := floorStep(args[1])
	switch {
	case err != nil:
		return nil, err
	case step.Months != 0 || step.Days != 0 || step.Nanos > int64(day):
		return nil, cql.Invalidf("For time values, the floor can only be computed for durations smaller that a day")
	case step.Nanos == 0:
		return args[0], nil
	}
	nanos := cql.DecodeInt(args[0])
	return cql.EncodeInt64(nanos - nanos%step.Nanos), nil
}
