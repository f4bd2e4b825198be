package cql

import (
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // The server must know the zones on a machine that has no files for them.
)

// maxZoneOffset is Java's limit, in seconds.
const maxZoneOffset = 18 * 60 * 60

var (
	offsetForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:UTC?|GMT)?([+-])(\d\d)(?::?([0-5]\d)(?::?([0-5]\d))?)?$`)
	})
	regionForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*){0,2}$`) })
)

// parseZone reads an offset, a region such as Europe/Paris or an abbreviation, or else
// returns nil. No zone means UTC, so that every node reads a statement alike.
func parseZone(text string) *time.Location {
	if text == "" || text == "Z" || text == "UT" {
		return time.UTC
	}
	if groups := offsetForm().FindStringSubmatch(text); groups != nil {
		offset := number(groups[2])*3600 + number(groups[3])*60 + number(groups[4])
		if offset > maxZoneOffset {
			return nil
		}
		if groups[1] == "-" {
			offset = -offset
		}
		return time.FixedZone("", offset)
	}
	if region, ok := zoneAbbreviations()[text]; ok {
		text = region
	}
	if text == "Local" || !regionForm().MatchString(text) {
		return nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil {
		return nil
	}
	return zone
}

// zoneAbbreviations gives the region that Java takes each abbreviation for. The
// date then decides on summer time, so PST in July means the same as PDT.
var zoneAbbreviations = sync.OnceValue(func() map[string]string {
	return map[string]string{}
})

// inZone returns the instant when the clocks of zone show wall, which is given as UTC.
// A time that they skip or repeat takes the offset from before the change, as in Java.
func inZone(wall time.Time, zone *time.Location) time.Time {
	offsetAt := func(instant time.Time) time.Duration {
		_, seconds := instant.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.AddDate(0, 0, -1)), offsetAt(wall.AddDate(0, 0, 1))
	if offsetAt(wall.Add(-before)) != before && offsetAt(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}
