package input

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
)

// maxFigure is the largest figure that is believed. It fits an int64.
const maxFigure = 1 << 62

// A figureParser reads a figure. It returns NaN for one that the tool says it does not have.
type figureParser func(text string) (float64, error)

var (
	grouped      = pattern(`^[1-9]\d{0,2}(?:[,.'\x{202f} ]\d{3})+$`)
	sizeWithUnit = pattern(`^(.*\d)\s*(bytes?|b|[kmgtp]i?b)$`)
)

// parseDecimal reads a number with a decimal point or, as Java prints it in many locales, a decimal comma.
func parseDecimal(text string) (float64, error) {
	switch strings.ToLower(text) {
	case "nan", ".nan", "null", "n/a", "?", "\uFFFD":
		return math.NaN(), nil
	}
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	switch {
	case text == "":
		return 0, fmt.Errorf("a figure is missing: %w", errCutShort)
	case err != nil || math.Abs(value) > maxFigure:
		return 0, fmt.Errorf("%q is not a number", excerpt(text))
	case value < 0:
		return math.NaN(), nil
	}
	return value, nil
}

// parseCount reads a whole number, in which a separator before three digits can only group thousands.
func parseCount(text string) (float64, error) {
	if strings.ContainsFunc(text, isNotDigit) && grouped().MatchString(text) {
		text = strings.Join(strings.FieldsFunc(text, isNotDigit), "")
	}
	return parseDecimal(text)
}

func isNotDigit(r rune) bool { return r < '0' || r > '9' }

// parseSize reads bytes, with or without a unit. To Cassandra's tools a KB is 1,024 bytes, as a KiB is.
func parseSize(text string) (float64, error) {
	if !strings.ContainsAny(text, "bB") {
		return parseCount(text)
	}
	match := sizeWithUnit().FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%q is not a size", excerpt(text))
	}
	power := strings.IndexByte("bkmgtp", strings.ToLower(match[2])[0])
	if power == 0 {
		return parseCount(match[1])
	}
	value, err := parseDecimal(match[1])
	if value = math.Round(math.Ldexp(value, 10*power)); value > maxFigure {
		return 0, fmt.Errorf("%q is too large to be a size", excerpt(text))
	}
	return value, err
}

// parseInto reads a figure for a field in which 0 means unknown. It keeps the greater of two.
func parseInto(field *int64, parse figureParser, text string) error {
	value, err := parse(text)
	if err == nil && !math.IsNaN(value) {
		*field = max(*field, int64(value))
	}
	return err
}

// setKnown stores a figure, unless the tool did not have it.
func setKnown[M ~map[K]float64, K comparable](figures *M, key K, value float64) {
	if math.IsNaN(value) {
		return
	}
	if *figures == nil {
		*figures = M{}
	}
	(*figures)[key] = value
}

// A distribution maps each bucket's upper bound to its count. A count of 0 marks a known minimum or maximum.
type distribution map[float64]float64

func (d distribution) add(bound, count float64) {
	if count > 0 && bound >= 0 {
		d[bound] += count
	}
}

// addText adds a bucket from its two figures.
func (d distribution) addText(bound, count string) error {
	b, err := parseCount(bound)
	if err != nil {
		return err
	}
	c, err := parseCount(count)
	d.add(b, c)
	return err
}

// histogram returns the percentiles that nodetool would print, or nil if nothing was counted.
func (d distribution) histogram() evidence.Histogram {
	if len(d) == 0 {
		return nil
	}
	bounds := slices.Sorted(maps.Keys(d))
	var total, seen float64
	for _, bound := range bounds {
		total += d[bound]
	}
	histogram := evidence.Histogram{0: bounds[0], 100: bounds[len(bounds)-1]}
	percentiles := []int{50, 75, 95, 98, 99}
	for _, bound := range bounds {
		seen += d[bound]
		for len(percentiles) > 0 && seen > 0 && seen*100 >= total*float64(percentiles[0]) {
			histogram[percentiles[0]], percentiles = bound, percentiles[1:]
		}
	}
	return histogram
}

// percentileOf reads the label of a row of percentiles: "50%", "50th", "~p50", "Min" or "Max".
func percentileOf(label string) (percentile int, ok bool) {
	switch label = strings.ToLower(label); label {
	case "min":
		return 0, true
	case "max":
		return 100, true
	}
	digits := strings.Trim(label, "~p%th")
	percentile, err := strconv.Atoi(digits)
	return percentile, err == nil && digits != label && 0 < percentile && percentile < 100
}
