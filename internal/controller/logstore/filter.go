package logstore

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/domain"
)

// maxPatterns lets a selector name a large zone, and stays under SQLite's limit of 1,000 on the depth of an expression.
const maxPatterns = 900

// Entity names a machine or a unit in a log, such as "machine-3-lxd-0" or "unit-web-0".
type Entity string

// EntityOf returns a machine's entity.
func EntityOf(id domain.MachineID) Entity {
	return Entity("machine-" + strings.ReplaceAll(string(id), "/", "-"))
}

// Filter picks records. Its patterns have no special character but "*". One for entities that
// ends in a hyphen, such as "unit-web-", is matched against the entity without its number.
type Filter struct {
	Include        []string          `json:"include,omitempty"`
	Exclude        []string          `json:"exclude,omitempty"`
	IncludeModules []string          `json:"include-modules,omitempty"`
	ExcludeModules []string          `json:"exclude-modules,omitempty"`
	Level          musterv1.LogLevel `json:"level,omitempty"`
}

var (
	machinePattern     = regexp.MustCompile(`^(machine(-[0-9*]|\*)|[0-9*])[0-9lxd/*-]{0,40}$`)
	unitTagPattern     = regexp.MustCompile(`^unit(\*|-[a-z0-9*-]{0,100}(\*[a-z0-9-]{0,100}|-[0-9]{1,9}))$`)
	unitPattern        = regexp.MustCompile(`^[a-z*][a-z0-9*-]{0,99}/[0-9*]{1,9}$`)
	applicationPattern = regexp.MustCompile(`^[a-z*][a-z0-9*-]{0,99}$`)
	modulePattern      = regexp.MustCompile(`^[\w./*-]{1,256}$`)
)

// entityPattern turns what a user typed into a pattern of a Filter.
func entityPattern(text string) (string, error) {
	hyphenated := strings.ReplaceAll(text, "/", "-")
	// "web/*" is the application, and must not take in the units of "web-cache".
	application := strings.TrimSuffix(text, "/*")
	switch {
	case machinePattern.MatchString(text) && '0' <= text[0] && text[0] <= '9':
		return "machine-" + hyphenated, nil
	case machinePattern.MatchString(text), unitTagPattern.MatchString(text):
		return hyphenated, nil
	case applicationPattern.MatchString(application):
		return "unit-" + application + "-", nil
	case unitPattern.MatchString(text):
		return "unit-" + hyphenated, nil
	}
	return "", domain.NotValidf(`%q names no machine, unit or application: want one such as "3", "3/lxd/0", "machine-1*", "web/0" or "web"`, text)
}

// ParseFilter checks a filter that came from outside.
func ParseFilter(wire *musterv1.LogFilter) (filter Filter, err error) {
	if len(wire.GetInclude())+len(wire.GetExclude())+len(wire.GetIncludeModules())+len(wire.GetExcludeModules()) > maxPatterns {
		return filter, domain.NotValidf("a filter may have at most %d patterns", maxPatterns)
	}
	entities := func(texts []string) (patterns []string) {
		for _, text := range texts {
			pattern, bad := entityPattern(text)
			patterns, err = append(patterns, pattern), cmp.Or(err, bad)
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
		if len(patterns) == 0 {
			return
		}
		where += " AND " + sense + " (0"
		for _, pattern := range patterns {
			subject := column
			if column == "entity" && strings.HasSuffix(pattern, "-") {
				subject = "rtrim(entity, '0123456789')"
			}
			where, args = where+" OR "+subject+" GLOB ?", append(args, pattern)
		}
		where += ")"
	}
	match("", "entity", f.Include)
	match("NOT", "entity", f.Exclude)
	match("", "module", f.IncludeModules)
	match("NOT", "module", f.ExcludeModules)
	return where, args
}
