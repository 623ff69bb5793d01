package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
)

func (a *app) logger(w io.Writer) *slog.Logger {
	level := slog.LevelInfo
	if a.verbose {
		level = slog.LevelDebug
	} else if a.quiet {
		level = slog.LevelWarn
	}
	return slog.New(lineHandler{w: w, level: level})
}

// lineHandler writes a log for people: the time, the level, the message, then key=value.
// Each line is one write.
type lineHandler struct {
	w     io.Writer
	level slog.Level
	attrs []slog.Attr
}

func (h lineHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

func (h lineHandler) WithGroup(string) slog.Handler { return h }

func (h lineHandler) Handle(_ context.Context, r slog.Record) error {
	line := fmt.Sprintf("%s %-5s %s", r.Time.Format("2006-01-02 15:04:05"), r.Level, r.Message)
	r.AddAttrs(h.attrs...)
	for attr := range r.Attrs {
		value := attr.Value.Resolve().String()
		if value == "" || strings.ContainsAny(value, " =") {
			value = strconv.Quote(value)
		}
		line += " " + attr.Key + "=" + value
	}
	_, err := io.WriteString(h.w, printable(line)+"\n")
	return err
}
