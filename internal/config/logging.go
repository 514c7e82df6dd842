package config

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"github.com/muster-ha/muster/internal/suggest"
)

const rootModule = "<root>"

var (
	modulePattern = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	levelNames    = []string{"TRACE", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"}
	levels        = map[string]slog.Level{
		"TRACE":    slog.LevelDebug - 4,
		"DEBUG":    slog.LevelDebug,
		"INFO":     slog.LevelInfo,
		"WARN":     slog.LevelWarn,
		"WARNING":  slog.LevelWarn,
		"ERROR":    slog.LevelError,
		"CRITICAL": slog.LevelError + 4,
	}
)

// Logging is a parsed logging-config. The zero Logging is INFO throughout.
type Logging struct {
	byModule map[string]slog.Level
}

// ParseLogging reads "<root>=INFO;module=DEBUG". A bare level is the root's,
// and of two levels for one module the later wins.
func ParseLogging(text string) (Logging, error) {
	byModule := map[string]slog.Level{}
	for term := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(";:,\n", r) }) {
		if strings.TrimSpace(term) == "" {
			continue
		}
		module, name, found := strings.Cut(term, "=")
		if !found {
			module, name = rootModule, term
		}
		module, name = strings.ToLower(strings.TrimSpace(module)), strings.TrimSpace(name)
		if module != rootModule && !modulePattern.MatchString(module) {
			return Logging{}, fmt.Errorf("%q is not a module name; want module=LEVEL, separated by semicolons", module)
		}
		if strings.EqualFold(name, "UNSPECIFIED") {
			delete(byModule, module)
			continue
		}
		level, err := ParseLevel(name)
		if err != nil {
			return Logging{}, err
		}
		byModule[module] = level
	}
	return Logging{byModule: byModule}, nil
}

// ParseLevel reads a level's name, in any case.
func ParseLevel(name string) (slog.Level, error) {
	level, ok := levels[strings.ToUpper(name)]
	if !ok {
		return 0, fmt.Errorf("log level %q is not one of %s%s", name, strings.Join(levelNames, ", "), suggest.Hint(name, levelNames))
	}
	return level, nil
}

// Level returns the lowest level that a module logs. Module "a.b" inherits
// from "a", and that from the root.
func (l Logging) Level(module string) slog.Level {
	for module = strings.ToLower(module); module != ""; module = module[:max(strings.LastIndex(module, "."), 0)] {
		if level, ok := l.byModule[module]; ok {
			return level
		}
	}
	if level, ok := l.byModule[rootModule]; ok {
		return level
	}
	return slog.LevelInfo
}
