package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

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
	var file map[string]yaml.Node
	if err := yaml.Unmarshal(data, &file); err != nil {
		return fmt.Errorf("expected YAML lines such as disable: [blob-column]: %w", err)
	}
	err = eachSetting(file, "", func(key string, items []string) error { return setRuleSetting(settings, flags, key, items) })
	return cmp.Or(err, settings.Check())
}

// eachSetting visits the values in nested maps, under their keys joined by dots. A single value is a list of one.
func eachSetting(values map[string]yaml.Node, prefix string, visit func(key string, items []string) error) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		node, key := values[name], prefix+name
		var inner map[string]yaml.Node
		var items []string
		var err error
		switch {
		case node.Kind == yaml.MappingNode && len(node.Content) > 0:
			if err := node.Decode(&inner); err != nil {
				return err
			}
			if err := eachSetting(inner, key+".", visit); err != nil {
				return err
			}
			continue
		case node.Kind == yaml.ScalarNode && node.Tag != "!!null":
			items = []string{node.Value}
		case node.Kind != yaml.MappingNode:
			err = node.Decode(&items)
		}
		if err := cmp.Or(err, visit(key, items)); err != nil {
			return fmt.Errorf("line %d: %s: %w", node.Line, key, err)
		}
	}
	return nil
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
