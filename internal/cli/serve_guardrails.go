package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/sibyldb/sibyl/internal/guardrail"
)

func (o *serveOptions) addGuardrailFlags(flags *pflag.FlagSet) {
	for _, setting := range o.Guardrails.Settings() {
		*setting.Value = setting.Default
		flags.Var(threshold(setting), strings.ReplaceAll(setting.Name, "_", "-"), setting.Usage)
	}
	flags.Var((*size)(&o.MinFreeSpace), "min-free-space-per-drive", "refuse writes while the disk has less free (default a twentieth of it, from 256 MiB to 1 GiB)")
}

// size is a flag for a number of bytes above zero. As in cassandra.yaml, it needs a unit.
type size int64

func (s *size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if _, bareErr := strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil || bareErr == nil || bytes == 0 || bytes > math.MaxInt64 {
		return errors.New("give a size above zero with its unit, such as 512B, 50KiB or 1GiB")
	}
	*s = size(bytes)
	return nil
}

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*s))
}
func (s *size) Type() string { return "size" }

// threshold is the flag of a guardrail. Cassandra's -1 also turns one off.
type threshold guardrail.Setting

func (t threshold) Set(text string) error {
	if strings.EqualFold(text, "off") || text == "-1" {
		*t.Value = guardrail.Off
		return nil
	}
	if t.IsSize {
		return (*size)(t.Value).Set(text)
	}
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count <= 0 {
		return errors.New("give a number above zero, or off")
	}
	*t.Value = count
	return nil
}

func (t threshold) String() string {
	switch {
	case t.Value == nil:
		return ""
	case *t.Value == guardrail.Off:
		return "off"
	case t.IsSize:
		return (*size)(t.Value).String()
	}
	return strconv.FormatInt(*t.Value, 10)
}

func (t threshold) Type() string {
	if t.IsSize {
		return "size"
	}
	return "number"
}
