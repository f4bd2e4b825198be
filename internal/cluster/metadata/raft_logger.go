package metadata

import (
	"context"
	"fmt"
	"log/slog"
)

// raftLogger shows Raft's running commentary only when debugging. Raft calls Fatal and Panic on a broken invariant, and they must not return.
type raftLogger struct{ logger *slog.Logger }

func (l raftLogger) print(level slog.Level, format string, args []any) {
	if ctx := context.Background(); l.logger.Enabled(ctx, level) {
		l.logger.Log(ctx, level, "raft: "+fmt.Sprintf(format, args...))
	}
}

func (l raftLogger) Debugf(format string, args ...any)   { l.print(slog.LevelDebug, format, args) }
func (l raftLogger) Infof(format string, args ...any)    { l.print(slog.LevelDebug, format, args) }
func (l raftLogger) Warningf(format string, args ...any) { l.print(slog.LevelDebug, format, args) }
func (l raftLogger) Errorf(format string, args ...any)   { l.print(slog.LevelError, format, args) }
func (l raftLogger) Fatalf(format string, args ...any)   { l.Panicf(format, args...) }
func (raftLogger) Panicf(format string, args ...any)     { panic(fmt.Sprintf(format, args...)) }

func (l raftLogger) Debug(args ...any)   { l.Debugf("%s", fmt.Sprint(args...)) }
func (l raftLogger) Info(args ...any)    { l.Infof("%s", fmt.Sprint(args...)) }
func (l raftLogger) Warning(args ...any) { l.Warningf("%s", fmt.Sprint(args...)) }
func (l raftLogger) Error(args ...any)   { l.Errorf("%s", fmt.Sprint(args...)) }
func (l raftLogger) Fatal(args ...any)   { l.Fatalf("%s", fmt.Sprint(args...)) }
func (l raftLogger) Panic(args ...any)   { l.Panicf("%s", fmt.Sprint(args...)) }
