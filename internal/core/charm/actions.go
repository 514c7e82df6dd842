package charm

import (
	"cmp"
	stderrors "errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/actionvalues"
)

const (
	// ActionsFile declares a charm's actions.
	ActionsFile = "actions.yaml"
	// MaxActionName bounds an action's name, in bytes.
	MaxActionName = 128
	// maxFaultsShown bounds the faults that one error lists.
	maxFaultsShown = 10
)

// Action is something that an operator can have a unit do.
type Action struct {
	Description string `json:"description,omitempty"`
	// Schema is the JSON Schema, of draft 4, for the parameters.
	Schema actionvalues.JSON `json:"schema"`
	// Parallel means that the action runs without the machine lock.
	Parallel bool `json:"parallel,omitempty"`
}

func (d *Definition) readActions(top mapping) (err error) {
	d.Actions, err = readEach(top.Node, readAction)
	return err
}

func readAction(entry yamlfile.Entry) (Action, error) {
	name := entry.Key
	switch {
	case !actionvalues.IsName(name) || len(name) > MaxActionName:
		return Action{}, entry.Errorf("%.60q is not an action's name, which has up to %d %s", name, MaxActionName, actionvalues.NameRule)
	case name == "juju" || strings.HasPrefix(name, "juju-"):
		return Action{}, entry.Errorf("the action's name %q is reserved", name)
	}
	fields, err := mappingOf(entry.Value)
	if err != nil {
		return Action{}, err
	}
	description, descriptionErr := fields.at("description").Text()
	group, groupErr := fields.at("execution-group").Text()
	parallel, parallelErr := fields.flag("parallel")
	params, paramsErr := fields.at("params").Object()
	schema, err := entry.Value.Object()
	if err = cmp.Or(descriptionErr, groupErr, parallelErr, paramsErr, err); err != nil {
		return Action{}, err
	}
	// An action's other keys, such as "required", are those of its schema.
	for _, key := range []string{"params", "parallel", "execution-group"} {
		delete(schema, key)
	}
	action := Action{Description: cmp.Or(strings.TrimSpace(description), "No description"), Parallel: parallel && group == ""}
	schema["type"], schema["title"], schema["description"] = "object", name, action.Description
	if len(params) > 0 || schema["properties"] == nil {
		schema["properties"] = params
	}
	if err = tidySchema(schema); err == nil {
		_, err = compileSchema(schema)
	}
	if err != nil {
		return Action{}, entry.Errorf("action %q: %v", name, err)
	}
	action.Schema, err = actionvalues.Encode(schema)
	return action, err
}

// tidySchema drops the empty keys that charms have and draft 4 forbids. Like Juju, it refuses references.
func tidySchema(value any) (err error) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			err = cmp.Or(err, tidySchema(item))
		}
	case actionvalues.Values:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			list, isList := value[key].([]any)
			switch {
			case key == "$ref" || key == "$schema":
				return errors.Errorf("%q is not allowed in a schema; write the definition out", key)
			case key == "required" && isList && len(list) == 0, (key == "required" || key == "description") && value[key] == nil:
				delete(value, key)
			case key != "default":
				err = cmp.Or(err, tidySchema(value[key]))
			}
		}
	}
	return err
}

func compileSchema(schema actionvalues.Values) (*jsonschema.Schema, error) {
	const address = "urn:muster:action"
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft4)
	// The library would otherwise read files. This loader knows no scheme.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(address, schema); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(address)
	if invalid, ok := stderrors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, errors.Errorf("its schema is not valid: %s", describeFaults(invalid.Err, "key"))
	}
	return compiled, err
}

// Complete fills in the defaults of some parameters, and checks the result against the schema.
func (a Action) Complete(given actionvalues.JSON) (actionvalues.JSON, error) {
	schema, schemaErr := a.Schema.Decode()
	params, err := given.Decode()
	if err = cmp.Or(schemaErr, err); err != nil {
		return "", err
	}
	compiled, err := compileSchema(schema)
	if err != nil {
		return "", err
	}
	// A default need not fit its own schema: charms write "default: null" for a string.
	checked, _ := given.Decode()
	fillDefaults(schema, checked, func(property actionvalues.Values) bool {
		own, err := compileSchema(property)
		return err == nil && own.Validate(property["default"]) == nil
	})
	if err := compiled.Validate(checked); err != nil {
		return "", errors.New(describeFaults(err, "parameter"))
	}
	fillDefaults(schema, params, func(actionvalues.Values) bool { return true })
	return actionvalues.Encode(params)
}

// fillDefaults adds the default of each missing property that it is to use, at any depth.
func fillDefaults(schema, values actionvalues.Values, use func(property actionvalues.Values) bool) {
	properties, _ := schema["properties"].(actionvalues.Values)
	for name, item := range properties {
		property, _ := item.(actionvalues.Values)
		given, isGiven := values[name]
		if inner, isMap := given.(actionvalues.Values); isMap {
			fillDefaults(property, inner, use)
		}
		if isGiven {
			continue
		}
		if fallback, has := property["default"]; has {
			if use(property) {
				values[name] = fallback
			}
			continue
		}
		inner := actionvalues.Values{}
		// An object that was left out must not be made only to lack what it requires.
		if fillDefaults(property, inner, use); len(inner) > 0 && property["required"] == nil {
			values[name] = inner
		}
	}
}

// describeFaults puts the library's tree of errors on one line. noun says what a path names.
func describeFaults(err error, noun string) string {
	root, ok := stderrors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	var faults []string
	var visit func(*jsonschema.ValidationError)
	visit = func(fault *jsonschema.ValidationError) {
		for _, cause := range fault.Causes {
			visit(cause)
		}
		if len(fault.Causes) > 0 {
			return
		}
		text := fmt.Sprintf("%.300s", fault.BasicOutput().Error)
		if len(fault.InstanceLocation) > 0 {
			text = fmt.Sprintf("%s %.100q: %s", noun, strings.Join(fault.InstanceLocation, "."), text)
		}
		faults = append(faults, text)
	}
	visit(root)
	slices.Sort(faults)
	return lists.Abridge(slices.Compact(faults), "; ", maxFaultsShown)
}
