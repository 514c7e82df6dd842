package pages

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/dashboard/actions"
	"github.com/muster-ha/muster/internal/client/dashboard/live"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file makes the fields that a charm declares: its options, and its actions' parameters.

var booleans = []string{"", "true", "false"}

func (v *view) addOptions(f *form, m Model, application domain.ApplicationName, sent url.Values) {
	config := live.Ask(v.Viewer, live.Config(m.Name, application))
	options := config.Value.GetOptions()
	f.Title, f.Intro = "Configure "+string(application), "Only the options that you edit are set. Each unit then runs its config-changed hook."
	if f.Instead = missing("the options", config); f.Instead == nil && len(options) == 0 {
		f.Instead = &message{Title: "This charm has no options", Text: "There is nothing to configure."}
	}
	f.Fields = []field{{Control: hiddenControl, Name: actions.TargetField, Value: string(application)}}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		option := options[name]
		input := field{Control: textControl, Name: actions.ValuePrefix + name, Label: name, Value: option.GetValue(), Hint: joined(option.GetDescription(), option.GetType())}
		switch charm.OptionType(option.GetType()) {
		case charm.String:
		case charm.Boolean:
			input.Control, input.Choices = choiceControl, lists.Filter(booleans, func(choice string) bool { return choice != "" || option.Value == nil })
		default:
			input.Control = lineControl
		}
		if sent.Get(input.Name) != sent.Get(actions.ShownPrefix+name) {
			input.Value = sent.Get(input.Name)
		}
		if option.GetSetByUser() {
			label := "Reset to the default" + when(option.GetDefault() != "", ", "+shorten(option.GetDefault()))
			input.Reset = &field{Control: boxControl, Name: actions.ResetPrefix + name, Label: label, Value: sent.Get(actions.ResetPrefix + name)}
		}
		f.Fields = append(f.Fields, input, field{Control: hiddenControl, Name: actions.ShownPrefix + name, Value: option.GetValue()})
	}
}

// actionSchema is as much of a JSON Schema as a form needs. The controller checks the parameters against all of it.
type actionSchema struct {
	Required   []string `json:"required"`
	Properties map[string]struct {
		Type        json.RawMessage `json:"type"`
		Description string          `json:"description"`
		Default     json.RawMessage `json:"default"`
	} `json:"properties"`
}

func (v *view) addParameters(f *form, m Model, application *musterv1.Application, sent url.Values) {
	name := application.GetName()
	listed := live.Ask(v.Viewer, live.CharmActions(m.Name, domain.ApplicationName(name), domain.Digest(application.GetCharm().GetSha256())))
	all := listed.Value.GetActions()
	f.Title = "Run an action of " + name
	if f.Instead = missing("the actions", listed); len(all) == 0 {
		f.Instead = cmp.Or(f.Instead, &message{Title: "This charm has no actions", Text: "To run a command on its units, use muster exec."})
		return
	}
	chosen, _ := lists.Find(all, func(action *musterv1.CharmAction) bool { return action.GetName() == sent.Get("action") })
	chosen = cmp.Or(chosen, all[0])
	units := cmp.Or(strings.Join(actions.Targets(sent), " "), name+"/leader")
	f.Intro = chosen.GetDescription()
	f.Choices = lists.Map(all, func(action *musterv1.CharmAction) link {
		fields := url.Values{applicationField: {name}, actions.TargetField: {units}, "action": {action.GetName()}}
		return link{Text: action.GetName(), URL: m.opens("", actions.RunAction, fields).URL, Current: action == chosen}
	})
	f.Fields = []field{
		{Control: hiddenControl, Name: applicationField, Value: name}, {Control: hiddenControl, Name: "action", Value: chosen.GetName()},
		{Control: lineControl, Name: actions.TargetField, Label: "Units", Value: units, Required: true, Hint: "With spaces between."},
	}
	var schema actionSchema
	// A property whose schema is not an object still gets its field.
	_ = json.Unmarshal([]byte(chosen.GetSchema()), &schema)
	for _, key := range slices.Sorted(maps.Keys(schema.Properties)) {
		property := schema.Properties[key]
		kind := strings.Trim(string(property.Type), `"`)
		input := field{
			Control: lineControl, Name: actions.YAMLPrefix + key, Label: key, Example: strings.Trim(string(property.Default), `"`),
			Hint: joined(property.Description, kind), Required: slices.Contains(schema.Required, key) && property.Default == nil,
		}
		input.Hint = joined(when(input.Required, "Required"), input.Hint)
		switch kind {
		case "string":
			input.Control, input.Name = textControl, actions.TextPrefix+key
		case "boolean":
			input.Control, input.Choices = choiceControl, booleans
		case "array", "object":
			input.Control, input.Hint = textControl, input.Hint+", in YAML"
		}
		input.Value = sent.Get(input.Name)
		f.Fields = append(f.Fields, input)
	}
}
