package configcmd

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/plugins"
)

// listing is config to show.
type listing struct {
	entries []*musterv1.ConfigEntry
	// sources says that the output tells where each value comes from.
	sources bool
	// builtIn is set for model defaults, which are shown beside what they override.
	builtIn map[string]string
	// single says that the one entry was asked for by name.
	single bool
}

// sourcedValue has capitals in JSON because Juju's has.
type sourcedValue struct {
	Value  any    `json:"Value" yaml:"value"`
	Source string `json:"Source" yaml:"source"`
}

type defaultValue struct {
	Default    any `json:"default" yaml:"default"`
	Controller any `json:"controller,omitempty" yaml:"controller,omitempty"`
}

func listingFormats() command.Formats[listing] {
	return command.WithDocument(listing.document, command.Formats[listing]{"tabular": writeListing})
}

func (l listing) document() any {
	if l.builtIn != nil {
		return l.defaultsDocument()
	}
	if l.single && !l.sources {
		return typed(l.entries[0])
	}
	document := map[string]any{}
	for _, entry := range l.entries {
		document[entry.GetKey()] = typed(entry)
		if l.sources {
			document[entry.GetKey()] = sourcedValue{Value: typed(entry), Source: source(entry)}
		}
	}
	return document
}

func (l listing) defaultsDocument() map[string]defaultValue {
	document := map[string]defaultValue{}
	for _, entry := range l.entries {
		value := defaultValue{Default: typed(&musterv1.ConfigEntry{Type: entry.GetType(), Value: l.builtIn[entry.GetKey()]})}
		if entry.GetSet() {
			value.Controller = typed(entry)
		}
		document[entry.GetKey()] = value
	}
	return document
}

func typed(entry *musterv1.ConfigEntry) any {
	kind := plugins.SettingType(entry.GetType())
	if value, err := strconv.ParseBool(entry.GetValue()); err == nil && kind == plugins.SettingBool {
		return value
	}
	if value, err := strconv.Atoi(entry.GetValue()); err == nil && kind == plugins.SettingInt {
		return value
	}
	return entry.GetValue()
}

func source(entry *musterv1.ConfigEntry) string {
	switch {
	case entry.GetInherited():
		return "controller"
	case entry.GetSet():
		return "model"
	default:
		return "default"
	}
}

func writeListing(w io.Writer, l listing) error {
	if l.single {
		_, err := fmt.Fprintln(w, termsafe.Text(strings.TrimSuffix(l.entries[0].GetValue(), "\n")))
		return err
	}
	const fromColumn = 1
	var table command.Table
	if l.builtIn != nil {
		table.Row("Attribute", "Default", "Controller")
	} else {
		table.Row("Attribute", "From", "Value")
	}
	for _, entry := range l.entries {
		lines := strings.Split(strings.TrimRight(entry.GetValue(), "\n"), "\n")
		from := source(entry)
		if l.builtIn != nil {
			from = cmp.Or(l.builtIn[entry.GetKey()], `""`)
			if !entry.GetSet() {
				lines = []string{"-"}
			}
		}
		table.Row(entry.GetKey(), from, cmp.Or(lines[0], `""`))
		for _, line := range lines[1:] {
			table.Row("", "", line)
		}
	}
	if !l.sources && l.builtIn == nil {
		table.Omit(fromColumn)
	}
	return table.Write(w)
}
