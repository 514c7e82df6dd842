package bootstrap

import (
	stderrors "errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// resolveRequest returns the request as it is to be planned: with the cloud's config
// beneath the operator's, less Juju's unused keys, and with spaces in the cloud's
// spelling. The warnings name every key that muster does not act on.
func resolveRequest(request Request, cloud domain.Cloud) (_ Request, warnings []string, err error) {
	schema, modelSchema := config.AllScopes(cloud.Description.Settings), config.Model(cloud.Description.Settings)
	fromCloud := config.Values(maps.Clone(cloud.Spec.Config))
	given, defaults := maps.Clone(request.Config), maps.Clone(request.ModelDefaults)
	var unused []string
	for _, layer := range []config.Values{fromCloud, given, defaults} {
		dropped, err := layer.DropJujuKeys(schema.Has)
		if err != nil {
			return request, nil, err
		}
		unused = append(unused, dropped...)
	}
	if len(unused) > 0 {
		warnings = append(warnings, config.JujuKeysWarning(unused))
	}
	fromCloud, err = readCloudConfig(fromCloud, schema)
	if err != nil {
		return request, nil, errors.Annotatef(err, "config of cloud %q", cloud.Name)
	}
	if warning := UnknownKeysWarning(cloud); warning != "" {
		warnings = append(warnings, warning)
	}
	request.Config, request.ModelDefaults = config.Values{}, config.Values{}
	for key, value := range fromCloud {
		if modelSchema.Has(key) {
			request.ModelDefaults[key] = value
		} else {
			request.Config[key] = value
		}
	}
	maps.Copy(request.Config, given)
	maps.Copy(request.ModelDefaults, defaults)

	spaces := cloud.SpaceNames()
	var modelErr, controllerErr error
	request.Constraints, modelErr = spaces.ResolveConstraints(request.Constraints)
	request.ControllerConstraints, controllerErr = spaces.ResolveConstraints(request.ControllerConstraints)
	return request, warnings, stderrors.Join(modelErr, controllerErr, spaces.ResolveConfig(request.Config), spaces.ResolveConfig(request.ModelDefaults))
}

// readCloudConfig validates the keys that the schema has, and leaves out the others.
func readCloudConfig(values config.Values, schema config.Schema) (config.Values, error) {
	if err := values.TranslateSeries(); err != nil {
		return nil, err
	}
	maps.DeleteFunc(values, func(key, _ string) bool { return !schema.Has(key) })
	return schema.Validate(values)
}

// UnknownKeysWarning names the keys of a cloud's config that are not muster's, Juju's
// or known to be the plugin's. It is "" if there are none. They cannot be refused,
// since a third party's plugin may read any key.
func UnknownKeysWarning(cloud domain.Cloud) string {
	known := slices.Concat(config.AllScopes(cloud.Description.Settings).Names(), cloud.Description.Traits.ConfigKeys, []string{config.DefaultSeriesKey})
	var unknown []string
	for _, key := range slices.Sorted(maps.Keys(cloud.Spec.Config)) {
		if slices.Contains(known, key) || config.IsJujuKey(key) {
			continue
		}
		described := config.QuoteKey(key)
		if meant, found := suggest.Closest(key, known); found {
			described += fmt.Sprintf(" (did you mean %q?)", meant)
		}
		unknown = append(unknown, described)
	}
	if len(unknown) == 0 {
		return ""
	}
	return fmt.Sprintf("cloud %q has config that muster does not know, which has no effect unless its plugin reads it: %s",
		cloud.Name, strings.Join(unknown, ", "))
}
