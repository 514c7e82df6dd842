package logstore

import (
	"regexp"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

const maxPatterns = 200

// Entity names a machine in a log, such as "machine-3-lxd-0".
type Entity string

// EntityOf returns a machine's entity.
func EntityOf(id domain.MachineID) Entity {
	return Entity("machine-" + strings.ReplaceAll(string(id), "/", "-"))
}

// Filter picks records. Its patterns have no special character but "*".
type Filter struct {
	Include        []string          `json:"include,omitempty"`
	Exclude        []string          `json:"exclude,omitempty"`
	IncludeModules []string          `json:"include-modules,omitempty"`
	ExcludeModules []string          `json:"exclude-modules,omitempty"`
	Level          musterv1.LogLevel `json:"level,omitempty"`
}

var (
	entityPattern = regexp.MustCompile(`^(machine(-[0-9*]|\*)|[0-9*])[0-9lxd/*-]{0,40}$`)
	modulePattern = regexp.MustCompile(`^[\w.*-]{1,64}$`)
)

// ParseFilter checks a filter that came from outside.
func ParseFilter(wire *musterv1.LogFilter) (filter Filter, err error) {
	if len(wire.GetInclude())+len(wire.GetExclude())+len(wire.GetIncludeModules())+len(wire.GetExcludeModules()) > maxPatterns {
		return filter, domain.NotValidf("a filter may have at most %d patterns", maxPatterns)
	}
	entities := func(texts []string) (patterns []string) {
		for _, text := range texts {
			switch {
			case !entityPattern.MatchString(text):
				err = domain.NotValidf(`%q names no machine: want one such as "3", "3/lxd/0", "machine-3" or "machine-1*"`, text)
			case '0' <= text[0] && text[0] <= '9':
				text = "machine-" + text
			}
			patterns = append(patterns, strings.ReplaceAll(text, "/", "-"))
		}
		return patterns
	}
	modules := func(texts []string) (patterns []string) {
		for _, text := range texts {
			if !modulePattern.MatchString(text) {
				err = domain.NotValidf("%q is not a module name", text)
			}
			patterns = append(patterns, strings.ToLower(text), strings.ToLower(text)+".*")
		}
		return patterns
	}
	filter = Filter{
		Include: entities(wire.GetInclude()), Exclude: entities(wire.GetExclude()),
		IncludeModules: modules(wire.GetIncludeModules()), ExcludeModules: modules(wire.GetExcludeModules()), Level: wire.GetLevel(),
	}
	return filter, err
}

// sql returns a condition, and its parameters.
func (f Filter) sql() (where string, args []any) {
	where, args = "level >= ?", []any{f.Level}
	match := func(sense, column string, patterns []string) {
		if len(patterns) > 0 {
			where += " AND " + sense + " (0" + strings.Repeat(" OR "+column+" GLOB ?", len(patterns)) + ")"
		}
		for _, pattern := range patterns {
			args = append(args, pattern)
		}
	}
	match("", "entity", f.Include)
	match("NOT", "entity", f.Exclude)
	match("", "module", f.IncludeModules)
	match("NOT", "module", f.ExcludeModules)
	return where, args
}
