package service

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"k8s.io/klog/v2"
)

func newLogger(output io.Writer, level, format string) (*slog.Logger, error) {
	var least slog.Level
	if err := least.UnmarshalText([]byte(level)); err != nil {
		return nil, fmt.Errorf("--log-level is %q: want debug, info, warn or error", level)
	}
	options := &slog.HandlerOptions{Level: least}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(output, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(output, options)), nil
	default:
		return nil, fmt.Errorf("--log-format is %q: want text or json", format)
	}
}

// routeLibraryLogs shows what client-go says at the debug level only. It repeats
// itself on every retry, and Tidemark reports each outage in its own words.
func routeLibraryLogs(log *slog.Logger) {
	klog.SetSlogLogger(slog.New(demoted{log.With("library", "client-go").Handler()}))
}

type demoted struct{ next slog.Handler }

// Enabled leaves out client-go's verbose levels, at which it prints whole requests.
func (d demoted) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo && d.next.Enabled(ctx, slog.LevelDebug)
}

func (d demoted) Handle(ctx context.Context, record slog.Record) error {
	if !d.Enabled(ctx, record.Level) {
		return nil
	}
	record.Level = slog.LevelDebug
	return d.next.Handle(ctx, record)
}

func (d demoted) WithAttrs(attrs []slog.Attr) slog.Handler { return demoted{d.next.WithAttrs(attrs)} }

func (d demoted) WithGroup(name string) slog.Handler { return demoted{d.next.WithGroup(name)} }
