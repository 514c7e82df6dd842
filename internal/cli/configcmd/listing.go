package configcmd

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/cli/command"
	"github.com/muster-ha/muster/internal/termsafe"
	"github.com/muster-ha/muster/plugins"
)

// listing is config to show.
type listing struct {
	entries []*musterv1.ConfigEntry
	sources bool
	// single says that the one entry was asked for by name.
	single bool
}

// sourcedValue has capitals in JSON because Juju's has.
type sourcedValue struct {
	Value  any    `json:"Value" yaml:"value"`
	Source string `json:"Source" yaml:"source"`
}

func listingFormats() command.Formats[listing] {
	return command.Formats[listing]{
		"tabular": writeListing,
		"yaml":    func(w io.Writer, l listing) error { return command.YAML(w, l.document()) },
		"json":    func(w io.Writer, l listing) error { return command.JSON(w, l.document()) },
	}
}

func (l listing) document() any {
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
	if entry.GetSet() {
		return "model"
	}
	return "default"
}

func writeListing(w io.Writer, l listing) error {
	if l.single {
		_, err := fmt.Fprintln(w, termsafe.Text(strings.TrimSuffix(l.entries[0].GetValue(), "\n")))
		return err
	}
	var table command.Table
	row := func(key, from, value string) {
		if l.sources {
			table.Row(key, from, value)
		} else {
			table.Row(key, value)
		}
	}
	row("Attribute", "From", "Value")
	for _, entry := range l.entries {
		lines := strings.Split(strings.TrimRight(entry.GetValue(), "\n"), "\n")
		row(entry.GetKey(), source(entry), cmp.Or(lines[0], `""`))
		for _, line := range lines[1:] {
			row("", "", line)
		}
	}
	return table.Write(w)
}
