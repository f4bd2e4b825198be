package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sibyldb/sibyl/internal/advisor"
	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/advisor/live"
	"github.com/sibyldb/sibyl/internal/advisor/printable"
	"github.com/sibyldb/sibyl/internal/advisor/rules"
)

// The exit statuses of advise and diagram, other than 0.
const (
	exitFindings = 1
	exitTrouble  = 2
)

// reviewFlags are those that advise and diagram share.
type reviewFlags struct {
	output, target string
	redact         bool
	live           live.Config
	sampleBytes    string
}

// attach adds the shared flags to a command, and makes its errors end with exitTrouble and hold no password.
func (r *reviewFlags) attach(command *cobra.Command, run func(*cobra.Command, []string) error) {
	flags := command.Flags()
	flags.StringVarP(&r.output, "output", "o", "", "the `file` to write, instead of standard output")
	flags.StringVar(&r.target, "target", "", "the `engine` that the CQL is for: cassandra, dse, scylla or sibyl (detected by default)")
	flags.BoolVar(&r.redact, "redact", false, "hide partition keys, host addresses and the values in queries")
	flags.StringVarP(&r.live.Username, "username", "u", "", "the `role` to log in to a live cluster as (or SIBYL_USERNAME)")
	flags.StringVarP(&r.live.Password, "password", "p", "", "its `password` (or SIBYL_PASSWORD, which keeps it out of the process list)")
	r.live.TLS.AddFlags(flags)
	flags.BoolVar(&r.live.TLS.Enabled, "tls", false, "the same as --ssl")
	flags.BoolVar(&r.live.OneNode, "one-node", false, "connect only to the URL's address, as through a tunnel")

	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return r.trouble(safeFlagError(command, err), nil)
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		// A review keeps most of what it allocates, so frequent collections would only cost time.
		defer debug.SetGCPercent(debug.SetGCPercent(400))
		err := run(command, args)
		if _, hasStatus := errors.AsType[exitError](err); err == nil || hasStatus {
			return err
		}
		if isTerminal(command.ErrOrStderr()) {
			progressBar{command.ErrOrStderr()}.clear()
		}
		return r.trouble(err, args)
	}
}

// safeFlagError leaves out the rest of an unknown flag, which may be a password.
func safeFlagError(command *cobra.Command, err error) error {
	message, _, _ := strings.Cut(err.Error(), " in -")
	message, _, _ = strings.Cut(message, "=")
	return fmt.Errorf("%s; see %s --help", message, command.CommandPath())
}

func (r *reviewFlags) addSampling(flags *pflag.FlagSet) {
	limits, defaults := &r.live.Limits, live.DefaultLimits()
	flags.BoolVar(&r.live.NoSample, "no-sample", false, "read none of a live cluster's data")
	flags.IntVar(&limits.SampleRows, "sample-rows", defaults.SampleRows, "how many `rows` of each table have their values examined")
	flags.Int64Var(&limits.Rows, "sample-max-rows", defaults.Rows, "the most `rows` to read in all, in the search for large partitions too")
	flags.StringVar(&r.sampleBytes, "sample-max-bytes", humanize.IBytes(uint64(defaults.Bytes)), "the `size` of the most data to read in all")
	flags.DurationVar(&limits.Time, "sample-max-time", defaults.Time, "the longest `time` to spend on reading data")
	flags.IntVar(&limits.PageRows, "sample-page-rows", defaults.PageRows, "the most `rows` in one request")
	flags.IntVar(&limits.RequestsPerSecond, "sample-rate", defaults.RequestsPerSecond, "the most `requests` in a second")
}

// checkSampling completes the limits of addSampling.
func (r *reviewFlags) checkSampling() error {
	bytes, err := humanize.ParseBytes(r.sampleBytes)
	if err != nil || bytes > math.MaxInt64 {
		return fmt.Errorf("--sample-max-bytes %s is not a size such as 512MiB or 4GiB", r.sampleBytes)
	}
	l := &r.live.Limits
	l.Bytes = int64(bytes)
	if min(l.Rows, l.Bytes, int64(l.Time), int64(l.SampleRows), int64(l.PageRows), int64(l.RequestsPerSecond)) <= 0 {
		return errors.New("each --sample-* limit must be above 0; --no-sample reads no data")
	}
	return nil
}

// trouble readies an error for the terminal. An input with a login in it may be a mistyped URL, named as a missing file.
func (r *reviewFlags) trouble(err error, args []string) error {
	message := err.Error()
	for _, arg := range args {
		if at := strings.LastIndexByte(arg, '@'); at >= 0 && strings.Contains(arg[:at], ":") {
			message = strings.ReplaceAll(message, arg[:at], "***")
		}
	}
	return exitError{exitTrouble, printable.Lines(message)}
}

// request checks the shared flags. Kept are other files that the output must not replace.
func (r *reviewFlags) request(command *cobra.Command, args []string, kept ...string) (advisor.Request, error) {
	request := advisor.Request{Inputs: args, Stdin: command.InOrStdin(), Live: r.live, Redact: r.redact}
	if len(args) == 0 {
		if !isPiped(request.Stdin) {
			return request, fmt.Errorf("name a file, a folder or a cql:// URL to read; see %s --help", command.CommandPath())
		}
		request.Inputs = []string{"-"}
	}
	if r.live.Password == "w" {
		// This is nodetool's -pw, and the password would be taken for a file's name.
		return request, errors.New("the password's flag is -p, not -pw")
	}
	request.Live.Username = cmp.Or(r.live.Username, os.Getenv("SIBYL_USERNAME"))
	request.Live.Password = cmp.Or(r.live.Password, os.Getenv("SIBYL_PASSWORD"))
	if r.target != "" {
		engines := []evidence.Engine{evidence.Cassandra, evidence.DSE, evidence.Scylla, evidence.Sibyl}
		i, err := choose("--target", strings.Replace(strings.ToLower(r.target), "scylladb", "scylla", 1), engines...)
		if err != nil {
			return request, err
		}
		request.Target = engines[i]
	}
	if isTerminal(command.ErrOrStderr()) {
		request.Live.Progress = progressBar{command.ErrOrStderr()}.show
	}
	tls := r.live.TLS
	return request, checkOutput(r.output, slices.Concat(args, kept, []string{tls.CAFile, tls.CertFile, tls.KeyFile}), request.Stdin)
}

// reviewAside is for outputs that have no place for the inputs' problems, so it puts them on standard error.
func reviewAside(command *cobra.Command, request advisor.Request) (*rules.Result, error) {
	result, err := advisor.Review(command.Context(), request, rules.Settings{})
	if err != nil {
		return nil, err
	}
	for _, problem := range result.Problems {
		fmt.Fprintln(command.ErrOrStderr(), "sibyl:", printable.Line(problem))
	}
	return result, nil
}

func isPiped(stdin io.Reader) bool {
	file, ok := stdin.(*os.File)
	if !ok {
		return true
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice == 0
}

// choose returns which of the choices a flag's value is, in any letter case.
func choose[T ~string](flag, value string, choices ...T) (int, error) {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if names[i] = string(choice); strings.EqualFold(value, names[i]) {
			return i, nil
		}
	}
	return 0, fmt.Errorf("%s is one of %s, not %q", flag, strings.Join(names, ", "), value)
}
