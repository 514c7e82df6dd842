package config

import (
	"cmp"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/plugins"
)

// ControllerOf reads controller config. An unset or invalid key has its default.
func ControllerOf(values Values) ControllerSettings { return settingsOf(controllerKeys, values) }

// ModelOf reads model config. An unset or invalid key has its default.
func ModelOf(values Values) ModelSettings { return settingsOf(modelKeys, values) }

func settingsOf[S any](table func(*S) []entry, values Values) S {
	var settings S
	for _, e := range table(&settings) {
		if value, set := values[e.Name]; !set || e.read(value) != nil {
			// Only an empty default can fail, and that leaves the zero value.
			_ = e.read(e.Default)
		}
	}
	return settings
}

// ProviderSettings returns a value for each of a provider's settings.
func ProviderSettings(provider []plugins.Setting, values Values) map[string]string {
	settings := make(map[string]string, len(provider))
	for _, setting := range provider {
		value, set := values[setting.Key]
		if !set {
			value = setting.Default
		}
		settings[setting.Key] = value
	}
	return settings
}

// AllScopes returns the schema of all that bootstrap takes: controller, model and bootstrap keys.
func AllScopes(provider []plugins.Setting) Schema {
	return Schema{scope: "bootstrap", entries: slices.Concat(Controller().entries, Bootstrap().entries, Model(provider).entries)}
}

// SplitBootstrap validates what bootstrap's --config was given, and sorts it
// by scope.
func SplitBootstrap(values Values, provider []plugins.Setting) (controller, model Values, bootstrap BootstrapSettings, err error) {
	controllerSchema, modelSchema := Controller(), Model(provider)
	if values, err = AllScopes(provider).Validate(values); err != nil {
		return nil, nil, BootstrapSettings{}, err
	}
	controller, model = Values{}, Values{}
	for name, value := range values {
		if controllerSchema.Has(name) {
			controller[name] = value
		} else if modelSchema.Has(name) {
			model[name] = value
		}
	}
	if ports := ControllerOf(controller); ports.APIPort == ports.RaftPort {
		return nil, nil, BootstrapSettings{}, errors.Errorf("%s and %s are both %d; they must differ", apiPortKey, raftPortKey, ports.APIPort)
	}
	bootstrap = settingsOf(bootstrapKeys, values)
	bootstrap.Timeout = cmp.Or(bootstrap.Timeout, ModelOf(model).ProvisioningTimeout)
	return controller, model, bootstrap, nil
}
