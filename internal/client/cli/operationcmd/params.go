package operationcmd

import (
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/actionvalues"
	"github.com/muster-ha/muster/internal/core/domain"
)

// splitRunArgs divides the arguments of run. No error quotes one that may be a value.
func splitRunArgs(args []string) (units []string, action string, pairs []string, _ error) {
	for len(args) > 0 && strings.Contains(args[0], "/") && !strings.Contains(args[0], "=") {
		if _, err := domain.ParseUnitTarget(args[0]); err != nil {
			return nil, "", nil, command.Usage(err)
		}
		units, args = append(units, args[0]), args[1:]
	}
	switch {
	case len(units) == 0:
		return nil, "", nil, command.Usagef("no unit specified; name one first, such as web/0 or web/leader")
	case len(args) == 0 || strings.Contains(args[0], "="):
		return nil, "", nil, command.Usagef("no action specified; to list them: muster actions %s", domain.UnitName(units[0]).Application())
	}
	for i, pair := range args[1:] {
		if key, _, isPair := strings.Cut(pair, "="); !isPair || slices.Contains(strings.Split(key, "."), "") {
			return nil, "", nil, command.Usagef("argument %d after the action must be of the form key.key...=value", i+1)
		}
	}
	return units, args[0], args[1:], nil
}

// readParams returns those of a file, if one is named, with the pairs over them.
func readParams(path string, pairs []string, asStrings bool) (actionvalues.JSON, error) {
	params := actionvalues.Values{}
	if path != "" {
		document, err := yamlfile.Read(path)
		if err == nil {
			params, err = document.Object()
		}
		if err != nil {
			return "", err
		}
	}
	for _, pair := range pairs {
		key, text, _ := strings.Cut(pair, "=")
		var value any = text
		if !asStrings {
			var err error
			if value, err = parseValue(key, text); err != nil {
				return "", command.Usagef("%v; to pass it as it is, add --string-args", err)
			}
		}
		if err := actionvalues.Set(params, key, value); err != nil {
			return "", command.Usage(err)
		}
	}
	encoded, err := actionvalues.Encode(params)
	if len(encoded) > domain.MaxActionParams {
		return "", errors.Errorf("the parameters take %d bytes as JSON, and the limit is %d; send a large file as a resource, or with \"muster scp\"",
			len(encoded), domain.MaxActionParams)
	}
	return encoded, err
}

// parseValue reads a value as YAML. Unquoted text stays exactly as it was typed: YAML
// would drop what follows " #", take "&word" for an anchor, and join lines.
func parseValue(key, text string) (any, error) {
	node, err := yamlfile.Parse("the value of "+key, []byte(text))
	if err != nil {
		return nil, err
	}
	value, err := node.Value()
	if err != nil || node.IsMap() || node.IsList() {
		return value, err
	}
	_, isText := value.(string)
	switch {
	case strings.HasPrefix(text, `"`), strings.HasPrefix(text, "'"):
		return value, nil
	case isText, strings.ContainsAny(text, "#&"), value == nil && !slices.Contains([]string{"null", "Null", "NULL", "~"}, text):
		return text, nil
	}
	return value, nil
}
