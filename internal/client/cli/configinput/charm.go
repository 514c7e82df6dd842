package configinput

import (
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
)

const (
	// TrustKey is the one setting that belongs to the application and not to its charm.
	TrustKey = "trust"
	// maxValueSize is the most that one request to a controller holds.
	maxValueSize = 1 << 20
)

// CharmSources is the config that a command line gives an application. Later files
// override earlier ones, and Pairs and Reset override them all.
type CharmSources struct {
	Files []yamlfile.Node
	// Pairs may have "@path" for a file's content.
	Pairs config.Values
	Reset []string
}

// CharmConfig is a change to an application's config.
type CharmConfig struct {
	Input
	// Reset lists, in order, the options that return to their defaults.
	Reset []string
	// Trust is nil if it is not to change.
	Trust *bool
}

// For returns the change to one application. options is nil if only the controller knows
// the charm. It judges every value in any case.
func (s CharmSources) For(application string, options charm.Options) (CharmConfig, error) {
	change, reset := CharmConfig{Input: Input{}.With(nil)}, map[string]bool{}
	for _, file := range s.Files {
		entries, err := optionsIn(file, application)
		if err != nil {
			return CharmConfig{}, err
		}
		for _, entry := range entries {
			reset[entry.Key], change.places[entry.Key] = entry.Value.IsNull(), entry.Place()
			if change.Values[entry.Key], err = optionText(entry, typeOf(entry.Key, options)); err != nil {
				return CharmConfig{}, err
			}
		}
	}
	for _, key := range s.Reset {
		if _, given := s.Pairs[key]; given {
			return CharmConfig{}, errors.Errorf("key %q cannot be both set and reset", key)
		}
		reset[key] = true
		delete(change.places, key)
	}
	for key, text := range s.Pairs {
		value, err := pairValue(text, typeOf(key, options))
		if err != nil {
			return CharmConfig{}, errors.Annotatef(err, "option %q", key)
		}
		reset[key], change.Values[key] = false, value
		delete(change.places, key)
	}

	_, charmHasTrust := options[TrustKey]
	for _, key := range slices.Sorted(maps.Keys(reset)) {
		switch {
		case key == TrustKey && !charmHasTrust:
			trust, err := strconv.ParseBool(change.Values[key])
			if err != nil && !reset[key] {
				return CharmConfig{}, change.Locate(errors.New("trust must be true or false"))
			}
			change.Trust = new(trust && !reset[key])
			delete(change.Values, key)
		case reset[key]:
			change.Reset = append(change.Reset, key)
			delete(change.Values, key)
		}
	}
	return change, nil
}

func typeOf(key string, options charm.Options) charm.OptionType {
	option, declared := options[key]
	if !declared && key == TrustKey {
		return charm.Boolean
	}
	return option.Type
}

// optionsIn reads a file that has options under applications' names, or is what "config" prints.
func optionsIn(file yamlfile.Node, application string) ([]yamlfile.Entry, error) {
	top, err := file.Map()
	if err != nil || file.IsNull() {
		return nil, err
	}
	under := func(key string) (yamlfile.Node, bool) {
		entry, found := lists.Find(top, func(entry yamlfile.Entry) bool { return entry.Key == key })
		return entry.Value, found
	}
	charmName, _ := under("charm")
	if settings, found := under("settings"); found && !charmName.IsNull() && !charmName.IsMap() {
		return listedOptions(settings)
	}
	section, found := under(application)
	if !found {
		hint := suggest.Hint(application, lists.Map(top, func(entry yamlfile.Entry) string { return entry.Key }))
		if hint != "" {
			hint = ", though it has a similar name"
		}
		return nil, file.Errorf(`nothing here is for application %q%s; put its options, indented, under a line "%s:"`, application, hint, application)
	}
	if stray, found := lists.Find(top, func(entry yamlfile.Entry) bool { return !entry.Value.IsMap() && !entry.Value.IsNull() }); found && section.IsNull() {
		return nil, stray.Errorf("%s is under no application; indent it below %q", config.QuoteKey(stray.Key), application+":")
	}
	return section.Map()
}

// listedOptions gives null for an option that was at its default and has not been
// edited, so that feeding a listing back does not pin the defaults.
func listedOptions(settings yamlfile.Node) ([]yamlfile.Entry, error) {
	entries, err := settings.Map()
	if err != nil {
		return nil, err
	}
	for i, entry := range entries {
		fields, err := entry.Value.Fields("default", "description", "source", "type", "value")
		if err != nil {
			return nil, err
		}
		entries[i].Value = fields["value"]
		source, _ := fields["source"].Text()
		fallback, _ := fields["default"].Text()
		switch value, err := fields["value"].Text(); {
		case value == config.Hidden:
			return nil, entry.Errorf("the value of %s was hidden from the user who listed it; give the real one, or take the option out", config.QuoteKey(entry.Key))
		case err == nil && source == "default" && value == fallback:
			entries[i].Value = yamlfile.Node{}
		}
	}
	return entries, nil
}

var leadingZero = regexp.MustCompile(`^[-+]?0[0-9]+$`)

func optionText(entry yamlfile.Entry, kind charm.OptionType) (string, error) {
	if entry.Value.IsMap() || entry.Value.IsList() {
		return "", entry.Errorf("%s must be a single value; for text of several lines, write | after the colon", config.QuoteKey(entry.Key))
	}
	text, err := entry.Value.Text()
	if kind == charm.Int && leadingZero.MatchString(text) {
		return "", entry.Errorf("%s starts with 0, so it could be octal or decimal; write it in decimal, without the 0", config.QuoteKey(entry.Key))
	}
	if truth, notBool := entry.Value.Bool(); kind == charm.Boolean && text != "" && notBool == nil {
		return strconv.FormatBool(truth), nil
	}
	return text, err
}

// pairValue reads the value of key=value or key=@path.
func pairValue(text string, kind charm.OptionType) (string, error) {
	path, fromFile := strings.CutPrefix(text, "@")
	if !fromFile {
		if !utf8.ValidString(text) {
			return "", errors.New("the value is not UTF-8 text")
		}
		return text, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Annotate(err, "a value that starts with @ names a file")
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxValueSize+1))
	switch {
	case err != nil:
		return "", err
	case len(content) > maxValueSize:
		return "", errors.Errorf("%s is larger than %d MiB; give the charm a large file as a resource", path, maxValueSize>>20)
	case !utf8.Valid(content) || slices.Contains(content, 0):
		return "", errors.Errorf("%s is not UTF-8 text; save it as UTF-8, or encode it with base64", path)
	}
	text = strings.TrimPrefix(string(content), "\ufeff")
	if kind != charm.String && kind != "" {
		text = strings.TrimSpace(text)
	}
	return text, nil
}
