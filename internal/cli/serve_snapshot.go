package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sibyldb/sibyl"
)

func (o *serveOptions) addSnapshotFlags(flags *pflag.FlagSet) {
	o.AutoSnapshotTTL = sibyl.DefaultAutoSnapshotTTL
	flags.VarPF((*negated)(&o.NoAutoSnapshot), "auto-snapshot", "", "keep a snapshot of a table that is truncated or dropped").NoOptDefVal = "true"
	flags.Var((*lifetime)(&o.AutoSnapshotTTL), "auto-snapshot-ttl", "how long such a snapshot is kept; 0 is until it is cleared")
}

// negated is a flag that sets the opposite of what it is given.
type negated bool

func (n *negated) Set(text string) error {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("give true or false")
	}
	*n = negated(!value)
	return nil
}

func (n *negated) String() string { return strconv.FormatBool(!bool(*n)) }
func (n *negated) Type() string   { return "bool" }

// lifetime is a duration that also takes zero, for no end, which it holds as a negative time.
type lifetime time.Duration

func (l *lifetime) Set(text string) error {
	if strings.TrimRight(text, "smhd") == "0" {
		*l = -1
		return nil
	}
	return (*duration)(l).Set(text)
}

func (l *lifetime) String() string { return (*duration)(l).String() }
func (l *lifetime) Type() string   { return "time" }
