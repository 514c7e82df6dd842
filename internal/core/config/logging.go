package config

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/suggest"
)

const rootModule = "<root>"

var (
	modulePattern     = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	unitModulePattern = regexp.MustCompile(`(\bunit\.[a-z0-9-]+)/([0-9])`)
	levelNames        = []string{"TRACE", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"}
	levels            = map[string]slog.Level{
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
	// hasJujuModules says that some of the modules are under "juju".
	hasJujuModules bool
}

// ParseLogging reads "<root>=INFO;module=DEBUG". A bare level is the root's,
// and of two levels for one module the later wins.
func ParseLogging(text string) (Logging, error) {
	logging := Logging{byModule: map[string]slog.Level{}}
	for _, term := range loggingTerms(text) {
		module, name := splitLoggingTerm(term)
		if module == "" {
			return Logging{}, errors.Errorf("%q is not a module name; want module=LEVEL, separated by semicolons", module)
		}
		if strings.EqualFold(name, "UNSPECIFIED") {
			delete(logging.byModule, module)
			continue
		}
		level, err := ParseLevel(name)
		if err != nil {
			return Logging{}, err
		}
		logging.byModule[module] = level
		logging.hasJujuModules = logging.hasJujuModules || module == "juju" || strings.HasPrefix(module, "juju.")
	}
	return logging, nil
}

func loggingTerms(text string) []string {
	terms := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(";:,\n", r) })
	return slices.DeleteFunc(terms, func(term string) bool { return strings.TrimSpace(term) == "" })
}

func splitLoggingTerm(term string) (module, level string) {
	module, level, found := strings.Cut(term, "=")
	if !found {
		module, level = rootModule, term
	}
	return strings.ToLower(strings.TrimSpace(module)), strings.TrimSpace(level)
}

// withoutForeignTerms drops the terms that Juju takes and that can match no module
// of muster's, such as "#http=DEBUG", and spells "unit.mysql/0" as "unit.mysql-0". An agent
// of release 0.1.0 would refuse the whole text for either.
func withoutForeignTerms(text string) string {
	text = unitModulePattern.ReplaceAllString(text, "$1-$2")
	isForeign := func(term string) bool {
		module, _ := splitLoggingTerm(term)
		return module != rootModule && !modulePattern.MatchString(module)
	}
	if terms := loggingTerms(text); slices.ContainsFunc(terms, isForeign) {
		return strings.Join(slices.DeleteFunc(terms, isForeign), ";")
	}
	return text
}

// ParseLevel reads a level's name, in any case.
func ParseLevel(name string) (slog.Level, error) {
	level, ok := levels[strings.ToUpper(name)]
	if !ok {
		return 0, errors.Errorf("log level %q is not one of %s%s", name, strings.Join(levelNames, ", "), suggest.Hint(name, levelNames))
	}
	return level, nil
}

// Level returns the lowest level that a module logs. Module "a.b" inherits from
// "a", that from Juju's names for it, and those from the root. Juju's names for
// "instance-poller" are "juju.worker.instancepoller" and "juju.instancepoller".
func (l Logging) Level(module string) slog.Level {
	module = strings.ToLower(module)
	for name := module; name != ""; name = name[:max(strings.LastIndex(name, "."), 0)] {
		if level, ok := l.byModule[name]; ok {
			return level
		}
	}
	if l.hasJujuModules {
		worker, _, _ := strings.Cut(strings.ReplaceAll(module, "-", ""), ".")
		for _, name := range []string{"juju.worker." + worker, "juju." + worker, "juju.worker", "juju"} {
			if level, ok := l.byModule[name]; ok {
				return level
			}
		}
	}
	if level, ok := l.byModule[rootModule]; ok {
		return level
	}
	return slog.LevelInfo
}
