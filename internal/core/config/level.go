package config

import (
	"log/slog"
	"strings"
)

// LevelNamed returns the log level that has a name such as WARNING, in either case.
func LevelNamed(name string) (level slog.Level, known bool) {
	level, known = levels[strings.ToUpper(name)]
	return level, known
}
