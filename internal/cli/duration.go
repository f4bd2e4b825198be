package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// duration is a flag that takes cassandra.yaml's forms, such as 5000ms, 3h and 1d, and Go's, such as 1h30m.
type duration time.Duration

func (d *duration) Set(text string) error {
	value, err := time.ParseDuration(text)
	if number, isDays := strings.CutSuffix(text, "d"); isDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		value = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || value <= 0 {
		return errors.New("give a time above zero with its unit, such as 5000ms, 10s, 3h or 1d")
	}
	*d = duration(value)
	return nil
}

func (d *duration) String() string {
	return strings.Replace(time.Duration(*d).String(), "h0m0s", "h", 1)
}
func (d *duration) Type() string { return "time" }
