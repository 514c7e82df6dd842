package charm

import (
	"cmp"
	stderrors "errors"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

func (d *Definition) readConfig(top mapping) (err error) {
	if _, has := top.values["options"]; !has && len(top.values) > 0 {
		return errors.Errorf(`%s has no "options" at its top`, ConfigFile)
	}
	d.Options, err = readEach(top.at("options"), readOption)
	return err
}

func readOption(entry yamlfile.Entry) (Option, error) {
	if entry.Key == "" || strings.ContainsFunc(entry.Key, unicode.IsControl) {
		return Option{}, entry.Errorf("%.120q is not an option's name", entry.Key)
	}
	fields, err := mappingOf(entry.Value)
	kind, kindErr := fields.at("type").Text()
	description, descriptionErr := fields.at("description").Text()
	written, defaultErr := fields.at("default").Text()
	if err := stderrors.Join(err, kindErr, descriptionErr, defaultErr); err != nil {
		return Option{}, err
	}
	option := Option{Type: cmp.Or(OptionType(kind), String), Description: description}
	if !slices.Contains([]OptionType{String, Int, Float, Boolean, Secret}, option.Type) {
		return option, entry.Errorf("option %.120q has the unknown type %.32q; use string, int, float, boolean or secret", entry.Key, kind)
	}
	if fields.at("default").IsNull() {
		return option, nil
	}
	canonical, err := option.Type.Canonical(option.Type.fromYAML(written))
	if err != nil {
		return option, fields.at("default").Errorf("the default of option %.120q: %.200v", entry.Key, err)
	}
	option.Default = &canonical
	return option, nil
}

// fromYAML respells what only YAML 1.1 allows, such as "yes", "0644" and "1_000".
func (t OptionType) fromYAML(text string) string {
	switch t {
	case Boolean:
		if truth, ok := parseTruth(text); ok {
			return strconv.FormatBool(truth)
		}
	case Int, Float:
		text = strings.ReplaceAll(text, "_", "")
		if number, err := strconv.ParseInt(text, 0, 64); err == nil {
			return strconv.FormatInt(number, 10)
		}
	}
	return text
}
