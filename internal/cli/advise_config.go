package cli

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/knadh/koanf/parsers/yaml"
	"github.com/knadh/koanf/providers/rawbytes"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"

	"github.com/sibyldb/sibyl/internal/advisor/rules"
)

// settings reads the config file and --rows. It also sets those flags from the file that the command line left out.
func (a *advise) settings(flags *pflag.FlagSet) (rules.Settings, error) {
	settings := rules.Settings{Ignore: map[string][]string{}, Thresholds: map[string]float64{}, Rows: map[string]int64{}}
	if a.config != "" {
		if err := readRuleSettings(a.config, &settings, flags); err != nil {
			return settings, fmt.Errorf("config file %s: %w", a.config, err)
		}
	}
	for _, pair := range a.rows {
		table, count, _ := strings.Cut(pair, "=")
		if err := setRows(&settings, table, count); err != nil {
			return settings, fmt.Errorf("--rows %s: %w", pair, err)
		}
	}
	return settings, nil
}

func readRuleSettings(path string, settings *rules.Settings, flags *pflag.FlagSet) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file := koanf.New(".")
	if err := file.Load(rawbytes.Provider(data), yaml.Parser()); err != nil {
		return err
	}
	values := file.All()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := setRuleSetting(settings, flags, key, scalars(values[key])); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return settings.Check()
}

// scalars returns the items of a YAML list, or a single value as a list of one.
func scalars(value any) (items []string) {
	switch value := value.(type) {
	case nil, map[string]any:
		// A map that is left after flattening is empty.
		return nil
	case []any:
		for _, item := range value {
			items = append(items, fmt.Sprint(item))
		}
		return items
	}
	return []string{fmt.Sprint(value)}
}

func setRuleSetting(settings *rules.Settings, flags *pflag.FlagSet, key string, items []string) error {
	section, name, _ := strings.Cut(key, ".")
	section = strings.ToLower(strings.ReplaceAll(section, "_", "-"))
	value := strings.Join(items, ", ")
	switch isMap := section == "ignore" || section == "thresholds" || section == "rows"; {
	case isMap && name == "" && len(items) == 0:
	case isMap && name == "":
		return fmt.Errorf("write its entries as name: value, not as %s", value)
	case section == "ignore":
		settings.Ignore[strings.ToLower(name)] = items
	case section == "thresholds":
		number, err := parseNumber(value)
		settings.Thresholds[strings.ToLower(name)] = number
		return err
	case section == "rows":
		return setRows(settings, name, value)
	case section == "disable" && name == "":
		for _, rule := range items {
			settings.Disabled = append(settings.Disabled, strings.ToLower(rule))
		}
	case (section == "target" || section == "fail-on") && name == "":
		if !flags.Changed(section) {
			return flags.Set(section, value)
		}
	default:
		return errors.New("there is no such setting; there are disable (a list of rules), ignore, thresholds, rows, target and fail-on")
	}
	return nil
}

func setRows(settings *rules.Settings, table, count string) error {
	rows, err := parseNumber(count)
	if table = strings.TrimSpace(table); err != nil || table == "" || rows >= math.MaxInt64 || rows != math.Trunc(rows) {
		return errors.New("give a table and the whole number of rows in one of its partitions, such as shop.orders and 50000")
	}
	settings.Rows[table] = int64(rows)
	return nil
}

func parseNumber(text string) (float64, error) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, fmt.Errorf("%q is not a number such as 300, 0.5 or 1e6", text)
	}
	return number, nil
}
