package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/cql/syntax"
)

// command is one that the shell runs itself. It needs no semicolon.
type command struct {
	name, alias, usage, help string
	// choices are the words that complete its argument.
	choices []string
	run     func(*Shell, context.Context, call) error
}

// call is a command as it was typed, and its words after the first.
type call struct {
	text string
	args []syntax.Word
}

var errUsage = errors.New("the command's arguments do not fit its usage")

func commands() []command {
	onOff := []string{"ON", "OFF"}
	return []command{
		{"CAPTURE", "", "['FILE' | OFF]", "Append results to a file instead of showing them.", []string{"OFF"}, (*Shell).setCapture},
		{"CLEAR", "CLS", "", "Clear the screen.", nil, (*Shell).clearScreen},
		{"CONSISTENCY", "", "[LEVEL]", "Show or set the consistency level.", levelNames(), (*Shell).setConsistency},
		{
			"DESCRIBE", "DESC", "CLUSTER | [FULL] SCHEMA | KEYSPACES | TABLES | TYPES | [KEYSPACE | TABLE | TYPE | INDEX] NAME",
			"List objects, or show the CQL that makes them.",
			strings.Fields("AGGREGATES CLUSTER FULL FUNCTIONS INDEX KEYSPACE KEYSPACES MATERIALIZED SCHEMA TABLE TABLES TYPE TYPES"), (*Shell).describe,
		},
		{"EXIT", "QUIT", "", "Leave the shell, as Ctrl-D does.", nil, (*Shell).exit},
		{"EXPAND", "", "[ON | OFF]", "Show each value of a row on its own line.", onOff, (*Shell).setExpand},
		{"HELP", "?", "[COMMAND]", "List the commands, or explain one.", nil, (*Shell).help},
		{"HISTORY", "", "[COUNT]", "Show the last statements that were typed.", nil, (*Shell).showHistory},
		{"LOGIN", "", "ROLE ['PASSWORD']", "Go on as another role. A missing password is asked for.", nil, (*Shell).login},
		{"PAGING", "", "[ON | OFF | ROWS]", "Show or set how many rows come at once.", onOff, (*Shell).setPaging},
		{"SERIAL", "", "CONSISTENCY [SERIAL | LOCAL_SERIAL]", "Show or set the level of conditional writes.", []string{"CONSISTENCY"}, (*Shell).setSerial},
		{"SHOW", "", "VERSION | HOST | SESSION ID", "Show the versions, the node, or an earlier trace.", []string{"HOST", "SESSION", "VERSION"}, (*Shell).show},
		{"SOURCE", "", "'FILE'", "Run the statements of a file.", nil, (*Shell).source},
		{"TRACING", "", "[ON | OFF]", "Show the steps of each request, with their nodes and times.", onOff, (*Shell).setTracing},
	}
}

func findCommand(word syntax.Word) (command, bool) {
	for _, c := range commands() {
		if word.Is(c.name) || word.Is(c.alias) {
			return c, true
		}
	}
	return command{}, false
}

func endsAtLine(first syntax.Word) bool {
	_, isCommand := findCommand(first)
	return isCommand
}

// run runs one statement or command, which has a word at least.
func (s *Shell) run(ctx context.Context, text string) error {
	words := slices.Collect(syntax.Words(text, 0))
	c, isCommand := findCommand(words[0])
	switch {
	case isCommand:
		err := c.run(s, ctx, call{text, words[1:]})
		if errors.Is(err, errUsage) {
			return fmt.Errorf("Improper %s command. Usage: %s %s", words[0].Text, c.name, c.usage)
		}
		return err
	case words[0].Is("COPY"):
		return errors.New("This shell has no COPY. Use `sibyl load` for COPY FROM and `sibyl unload` for COPY TO, " +
			"as in: sibyl unload -k KEYSPACE -t TABLE -url FILE.csv")
	case words[0].Is("USE") && len(words) == 2:
		return s.use(ctx, text, words[1].Name())
	}
	return s.perform(ctx, text, words)
}

func (s *Shell) help(_ context.Context, c call) error {
	for _, topic := range c.args {
		found, ok := findCommand(topic)
		if !ok {
			return fmt.Errorf("*** No help on %s. HELP lists the shell's commands; all else is CQL, as in Cassandra 5.0.", topic.Text)
		}
		s.say("\n%s %s\n\n  %s\n", found.name, found.usage, found.help)
	}
	if len(c.args) == 0 {
		s.say("\nShell commands (HELP COMMAND shows the arguments):\n")
		for _, each := range commands() {
			s.say("  %-12s %s", each.name, each.help)
		}
		s.say("\nAll else is CQL, and ends with a semicolon. Tab completes, Ctrl-R searches the history, and Ctrl-C cancels.\n")
	}
	return nil
}

func (s *Shell) exit(_ context.Context, c call) error {
	if len(c.args) > 0 {
		return errUsage
	}
	s.exiting = true
	return nil
}

func (s *Shell) clearScreen(context.Context, call) error {
	if s.results().isTerminal {
		fmt.Fprint(s.out, "\x1b[H\x1b[2J")
	}
	return nil
}

func (s *Shell) setExpand(_ context.Context, c call) error { return s.toggle("EXPAND", &s.expand, c) }

func (s *Shell) setTracing(_ context.Context, c call) error {
	return s.toggle("TRACING", &s.tracing, c)
}

func (s *Shell) toggle(name string, setting *bool, c call) error {
	verb := "is"
	switch {
	case len(c.args) == 0:
	case len(c.args) > 1 || !c.args[0].Is("ON") && !c.args[0].Is("OFF"):
		return errUsage
	case c.args[0].Is("ON") == *setting:
		verb = "is already"
	default:
		verb, *setting = "set to", !*setting
	}
	state := "OFF"
	if *setting {
		state = "ON"
	}
	s.say("%s %s %s", name, verb, state)
	return nil
}

// count returns the only argument, if that is a number of things.
func (c call) count() (int, bool) {
	if len(c.args) != 1 {
		return 0, false
	}
	n, err := strconv.ParseInt(c.args[0].Text, 10, 32)
	return int(n), err == nil && n >= 0
}

func (s *Shell) setPaging(_ context.Context, c call) error {
	if size, ok := c.count(); ok {
		s.paging, s.pageSize = true, size
	} else if err := s.toggle("PAGING", &s.paging, c); err != nil {
		return err
	}
	if s.paging {
		s.say("Page size: %d", s.pageSize)
	} else {
		s.pageSize = defaultPageSize
	}
	return nil
}

func levelNames() (names []string) {
	for level := cql.Any; level.IsValid(); level++ {
		names = append(names, level.String())
	}
	return names
}

func (s *Shell) setConsistency(_ context.Context, c call) error {
	return s.setLevel("Consistency", &s.consistency, c.args, cql.Consistency.IsValid)
}

func (s *Shell) setSerial(_ context.Context, c call) error {
	if len(c.args) == 0 || !c.args[0].Is("CONSISTENCY") {
		return errUsage
	}
	return s.setLevel("Serial consistency", &s.serial, c.args[1:], cql.Consistency.IsSerial)
}

func (s *Shell) setLevel(name string, level *cql.Consistency, args []syntax.Word, allowed func(cql.Consistency) bool) error {
	if len(args) == 0 {
		s.say("Current %s level is %s.", strings.ToLower(name), *level)
		return nil
	}
	i := slices.IndexFunc(levelNames(), args[0].Is)
	if len(args) > 1 || i < 0 || !allowed(cql.Consistency(i)) {
		return errUsage
	}
	*level = cql.Consistency(i)
	s.say("%s level set to %s.", name, *level)
	return nil
}

func (s *Shell) show(ctx context.Context, c call) error {
	switch {
	case len(c.args) == 2 && c.args[0].Is("SESSION") && uuid.Validate(c.args[1].Text) == nil:
		return s.showTrace(ctx, uuid.MustParse(c.args[1].Text).String(), false)
	case len(c.args) > 0 && c.args[0].Is("REPLICAS"):
		return errors.New("This shell has no SHOW REPLICAS. Use `sibyl nodetool getendpoints` or `sibyl nodetool ring`.")
	case len(c.args) == 1 && (c.args[0].Is("HOST") || c.args[0].Is("VERSION")):
		return s.showNode(ctx, c.args[0].Is("HOST"), c.args[0].Is("VERSION"))
	}
	return errUsage
}

func (s *Shell) showNode(ctx context.Context, host, versions bool) error {
	local, err := s.fetchAll(ctx, "SELECT cluster_name, release_version, cql_version FROM system.local", cql.One)
	if err != nil {
		return err
	}
	for _, row := range local.rows {
		if host {
			s.say("Connected to %s at %s", row[0], s.config.Address)
		}
		if versions {
			s.say("[sibyl shell %s | Cassandra %s | CQL spec %s | Native protocol v%d]", s.config.Version, row[1], row[2], s.config.ProtocolVersion)
		}
	}
	return nil
}

func (s *Shell) login(ctx context.Context, c call) (err error) {
	if len(c.args) == 0 || len(c.args) > 2 || len(c.args) == 2 && c.args[1].Kind != syntax.StringWord {
		return errUsage
	}
	login := s.config.Client
	if login.Username = c.args[0].Text; len(c.args) == 2 {
		login.Password = c.args[1].Text
	} else if login.Password, err = s.askPassword(ctx); err != nil {
		return err
	}
	return s.reconnect(login)
}

// path returns the only argument, if that is a file's name.
func (c call) path() (string, bool) {
	if len(c.args) != 1 || c.args[0].Kind != syntax.StringWord {
		return "", false
	}
	return ExpandHome(c.args[0].Text), true
}

// ExpandHome replaces the ~ that starts a path.
func ExpandHome(path string) string {
	rest, inHome := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); inHome && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

// source keeps a file's USE and EXIT to that file, as cqlsh does.
func (s *Shell) source(ctx context.Context, c call) error {
	path, ok := c.path()
	if !ok {
		return errUsage
	}
	keyspace := s.keyspace
	err := s.runFile(ctx, path)
	if s.exiting = false; s.keyspace != keyspace {
		s.keyspace, s.broken = keyspace, true
	}
	return err
}

func (s *Shell) setCapture(_ context.Context, c call) error {
	path, isPath := c.path()
	switch {
	case len(c.args) == 0 && s.capture == nil:
		s.say("Currently not capturing query output.")
	case len(c.args) == 0:
		s.say("Currently capturing query output to '%s'.", s.capture.file.Name())
	case len(c.args) == 1 && c.args[0].Is("OFF"):
		if s.capture == nil {
			return errors.New("Not currently capturing output.")
		}
		return s.stopCapture()
	case !isPath:
		return errUsage
	case s.capture != nil:
		return fmt.Errorf("Already capturing output to %s. Use CAPTURE OFF to disable.", s.capture.file.Name())
	default:
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		s.capture = &capture{file, bufio.NewWriter(file)}
		s.say("Now capturing query output to '%s'.", path)
	}
	return nil
}
