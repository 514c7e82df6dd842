// Package selector finds the machines that a user means by an id, a label, a hostname,
// an instance id, an application, a zone or a tag. The API takes only ids, so a client
// selects first, and can then name exactly what it is about to act on.
package selector

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/core/domain"
)

// Key is what a selector's value is compared with.
type Key string

// The keys, as they are typed before "=".
const (
	Label       Key = "label"
	Application Key = "application"
	Hostname    Key = "hostname"
	Instance    Key = "instance"
	Zone        Key = "zone"
	Tag         Key = "tag"
)

var (
	// wordKeys are the readings of a word that has no key.
	wordKeys = []Key{Label, Application, Hostname, Instance}
	allKeys  = append(slices.Clone(wordKeys), Zone, Tag)
)

// Selector is an id, a word, or key=value.
type Selector struct {
	// Key is "" for an id and for a word.
	Key   Key
	Value string
}

// Machine is what selectors can see of a machine.
type Machine struct {
	ID    domain.MachineID
	Label string
	// Hostnames are what its agent and its cloud call it, with or without a domain.
	Hostnames    []string
	Instance     string
	Zone         string
	Tags         []string
	Applications []string
	Controller   bool
}

// Parse reads a selector.
func Parse(text string) (Selector, error) {
	s, err := split(text)
	if _, isID := s.ID(); err != nil || isID {
		return s, err
	}
	switch {
	case strings.ContainsAny(s.Value, "*?"):
		return s, domain.NotValidf("%.80q is not a selector: only status takes wildcards", text)
	case s.Key == "" && (strings.Trim(text, "0123456789") == "" || strings.ContainsAny(text, "/, \t\r\n")):
		return s, domain.NotValidf("%.80q is not a machine id, label, hostname, instance id or application, or zone=NAME or tag=NAME", text)
	}
	return s, nil
}

// ParsePattern reads a selector whose value may contain * and ?.
func ParsePattern(text string) (Selector, error) {
	if _, err := path.Match(text, ""); err != nil || text == "" {
		return Selector{}, domain.NotValidf("bad selector %.80q: want a machine id, a name or a state, which may contain * and ?", text)
	}
	return split(text)
}

// ParseAll reads several selectors.
func ParseAll(texts []string) ([]Selector, error) {
	selectors := make([]Selector, len(texts))
	for i, text := range texts {
		var err error
		if selectors[i], err = Parse(text); err != nil {
			return nil, err
		}
	}
	return selectors, nil
}

func split(text string) (Selector, error) {
	key, value, hasKey := strings.Cut(text, "=")
	switch {
	case !hasKey:
		return Selector{Value: text}, nil
	case !slices.Contains(allKeys, Key(key)):
		return Selector{}, domain.NotValidf("selector %.80q has an unknown key%s", text, suggest.Alternatives(key, domain.Strings(allKeys)))
	case value == "":
		return Selector{}, domain.NotValidf(`selector %q has nothing after the "="`, text)
	}
	return Selector{Key: Key(key), Value: value}, nil
}

func (s Selector) String() string {
	if s.Key == "" {
		return s.Value
	}
	return string(s.Key) + "=" + s.Value
}

// ID returns the machine id that the selector is, if it is one. Such a selector has
// no other reading: a bundle's label "3" is selected only by label=3.
func (s Selector) ID() (domain.MachineID, bool) {
	id, err := domain.ParseMachineID(s.String())
	return id, err == nil
}

// MatchesPattern reports whether any reading of a selector from [ParsePattern] fits a machine.
func (s Selector) MatchesPattern(m Machine) bool {
	if id, isID := s.ID(); isID {
		return id == m.ID
	}
	if s.Key == "" && Glob(s.Value, string(m.ID)) {
		return true
	}
	return slices.ContainsFunc(s.keys(), func(key Key) bool { return s.fits(m, key, Glob) })
}

// Glob reports whether a name fits a pattern that [ParsePattern] has accepted. An empty name fits none.
func Glob(pattern, name string) bool {
	matches, _ := path.Match(pattern, name)
	return matches && name != ""
}

func (s Selector) keys() []Key {
	if s.Key == "" {
		return wordKeys
	}
	return []Key{s.Key}
}

func (s Selector) fits(m Machine, key Key, same func(value, name string) bool) bool {
	value := s.Value
	if key == Hostname {
		value = strings.ToLower(strings.TrimSuffix(value, "."))
		// MAAS names a node without its domain. A pattern is left whole, or "*.dc1" would fit every machine.
		knowsDomain := slices.ContainsFunc(m.Hostnames, func(name string) bool { return strings.Contains(name, ".") })
		if !knowsDomain && !strings.ContainsAny(value, "*?[") {
			value = cmp.Or(shortName(value), value)
		}
	}
	return slices.ContainsFunc(s.names(m, key), func(name string) bool { return same(value, name) })
}

// names returns what a machine answers to under one key.
func (s Selector) names(m Machine, key Key) []string {
	var names []string
	switch key {
	case Label:
		// Without its key, "1*" is about ids, and not about a bundle's numbered labels.
		if _, err := domain.ParseMachineID(m.Label); err != nil || s.Key == Label {
			names = []string{m.Label}
		}
	case Application:
		names = m.Applications
	case Hostname:
		for _, full := range m.Hostnames {
			names = append(names, strings.ToLower(full), shortName(full))
		}
	case Instance:
		names = []string{m.Instance}
	case Zone:
		// A container has its host's zone and tags only by being on it, so both mean hosts.
		if !m.ID.IsContainer() {
			names = []string{m.Zone}
		}
	case Tag:
		if !m.ID.IsContainer() {
			names = m.Tags
		}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
}

// shortName is a hostname without its domain. It is "" for one that begins with a number, as an address does.
func shortName(full string) string {
	short, _, _ := strings.Cut(strings.ToLower(full), ".")
	if strings.Trim(short, "0123456789") == "" {
		return ""
	}
	return short
}
