package bootstrap

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/client/enrol"
	"github.com/muster-ha/muster/internal/client/teardown"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/internal/core/sshkeys"
	"github.com/muster-ha/muster/plugins"
)

const (
	controllerMemory  = "mem=3584M"
	authorizedKeysKey = "authorized-keys"
	timeoutKey        = "bootstrap-timeout"
)

// Request is the cluster that an operator asked for.
type Request struct {
	Name  string
	Cloud teardown.Cloud
	// Config holds controller, model and bootstrap keys together.
	Config        config.Values
	ModelDefaults config.Values
	// Constraints are the model's, and ControllerConstraints lie over them.
	Constraints           constraints.Value
	ControllerConstraints constraints.Value
	Base                  plugins.Base
	Placement             placement.Directive
	// Host is where machine 0 goes on a manual cloud, and is otherwise nil.
	Host *enrol.Host
	// ClientKeys are the default for authorized-keys. The last is muster's own.
	ClientKeys []string
	// Archives hold the agent and plugins for further architectures.
	Archives []string
	// FirstModel, if set, names a model to start with besides the controller's. It gets
	// the same config and constraints.
	FirstModel string
	// KeepBroken leaves a failed bootstrap's instance for inspection.
	KeepBroken bool
}

// site is what the cloud said about itself.
type site struct {
	cloud domain.Cloud
	zones []string
}

// plan is a request that has been checked, as the records of a new cluster.
type plan struct {
	// Seed lacks what a request does not decide: the cluster's UUID and version,
	// and its secrets, admin, binaries and first attempt.
	domain.Seed
	spec     plugins.Spec
	settings config.BootstrapSettings
	// ignored are the operator's constraints that the cloud does not honour.
	ignored []string
	// warnings name the config that muster does not act on.
	warnings []string
}

func (p plan) modelSettings() config.ModelSettings {
	return p.Model.Settings(p.Cluster)
}

// newPlan refuses whatever can be seen to be wrong without taking an instance.
func newPlan(request Request, site site, arches ...string) (plan, error) {
	cloud := site.cloud
	request, warnings, err := resolveRequest(request, cloud)
	if err != nil {
		return plan{}, err
	}
	controllerConfig, modelConfig, settings, err := config.SplitBootstrap(request.Config, cloud.Description.Settings)
	if err != nil {
		return plan{}, err
	}
	defaults, err := modelDefaults(request, cloud)
	if err != nil {
		return plan{}, err
	}
	keepOwnKey(request.ClientKeys, modelConfig, defaults)
	p := plan{Seed: domain.Seed{Cloud: cloud}, settings: settings, warnings: warnings, ignored: cloud.Ignored(request.ControllerConstraints.Over(request.Constraints))}
	p.Model = domain.Model{
		UUID: domain.ModelUUID(domain.NewUUID()), Name: domain.ControllerModelName, Life: domain.Alive,
		Cloud: cloud.Name, Config: modelConfig, Constraints: request.Constraints,
	}
	if request.FirstModel != "" {
		first := p.Model
		first.UUID, first.Name = domain.ModelUUID(domain.NewUUID()), request.FirstModel
		p.FirstModel = &first
	}
	p.Cluster = domain.Cluster{
		Name: request.Name, Generation: 1, ControllerModel: p.Model.UUID,
		Config: controllerConfig, ModelDefaults: defaults,
	}
	model, controller := p.modelSettings(), p.Cluster.Settings()
	if request.Config[timeoutKey] == "" {
		p.settings.Timeout = model.ProvisioningTimeout
	}
	if err := cloud.CheckSpaces(controller.HASpace, controller.MgmtSpace, model.DefaultSpace, config.ModelOf(defaults).DefaultSpace); err != nil {
		return plan{}, err
	}
	for _, value := range []constraints.Value{request.ControllerConstraints, request.Constraints} {
		if err := site.checkConstraints(value, arches); err != nil {
			return plan{}, err
		}
	}
	if err := site.checkPlacement(request.Placement); err != nil && request.Host == nil {
		return plan{}, err
	}
	wanted, err := firstConstraints(request, cloud.Description, controller)
	if err != nil {
		return plan{}, err
	}
	p.Machine = domain.Machine{
		Key: domain.MachineKey{Model: p.Model.UUID, ID: "0"}, Life: domain.Alive, Cloud: cloud.Name,
		Base: cmp.Or(request.Base, model.DefaultBase), Constraints: wanted, Placement: request.Placement,
	}
	p.spec = p.Machine.Spec(p.Model.EffectiveConfig(p.Cluster), cloud.Description, arches)
	return p, nil
}

// modelDefaults lays the request's over the client's keys.
func modelDefaults(request Request, cloud domain.Cloud) (config.Values, error) {
	schema := config.Model(cloud.Description.Settings)
	defaults, err := schema.Validate(config.Values{authorizedKeysKey: strings.Join(request.ClientKeys, "\n")})
	if err != nil {
		return nil, errors.Annotate(err, "the client's SSH keys")
	}
	given, err := schema.Validate(request.ModelDefaults)
	if err != nil {
		return nil, errors.Annotate(err, "--model-default")
	}
	maps.Copy(defaults, given)
	return defaults, nil
}

// keepOwnKey adds muster's key to any authorized-keys that the operator gave.
// Otherwise the agent would take it off machine 0 as soon as it ran, and lock
// out both a repeated install and "muster ssh".
func keepOwnKey(clientKeys []string, layers ...config.Values) {
	if len(clientKeys) == 0 {
		return
	}
	own := sshkeys.List(clientKeys[len(clientKeys)-1])
	for _, layer := range layers {
		if given, set := layer[authorizedKeysKey]; set {
			// Only a removal can fail.
			keys, _, _ := sshkeys.Edit(sshkeys.List(given), own, nil)
			layer[authorizedKeysKey] = strings.Join(sshkeys.Lines(keys), "\n")
		}
	}
}

// firstConstraints returns machine 0's constraints, which later controllers inherit.
func firstConstraints(request Request, cloud plugins.Description, controller config.ControllerSettings) (constraints.Value, error) {
	memory, err := constraints.Parse(controllerMemory)
	if err != nil {
		return constraints.Value{}, err
	}
	inherited := request.Constraints.Over(memory.Only(cloud.Constraints...))
	return domain.Inherit(request.ControllerConstraints, inherited, request.Placement).WithSpaces(controller.HASpace, controller.MgmtSpace)
}

func (s site) checkConstraints(value constraints.Value, arches []string) error {
	if wanted := value.Get("arch"); wanted != "" && !slices.Contains(arches, wanted) {
		return errors.Errorf("muster has no agent for architecture %s: its %s is for %s (--agent-archive adds another)",
			wanted, domain.AgentBinary, domain.JoinIDs(arches))
	}
	if slices.Contains(s.cloud.Description.Constraints, "zones") && len(s.zones) > 0 {
		if err := s.checkZones(value.Plugin().Zones.Include...); err != nil {
			return err
		}
	}
	return s.cloud.CheckConstraints(value)
}

func (s site) checkZones(names ...string) error {
	for _, name := range names {
		if !slices.Contains(s.zones, name) {
			return errors.Errorf("zone %q not found: cloud %q has %s", name, s.cloud.Name, domain.JoinIDs(s.zones))
		}
	}
	return nil
}

func (s site) checkPlacement(to placement.Directive) error {
	description := s.cloud.Description
	switch to.Kind {
	case placement.None:
		return nil
	case placement.Zone:
		if len(s.zones) > 0 {
			return s.checkZones(to.Value)
		}
		if !slices.Contains(description.Constraints, "zones") {
			return errors.Errorf("cannot bootstrap --to %s: cloud %q has no zones", to, s.cloud.Name)
		}
		return nil
	case placement.Host, placement.Instance:
		if !description.NamedHosts {
			return errors.Errorf("cannot bootstrap --to %s: cloud %q has no named hosts", to, s.cloud.Name)
		}
		return nil
	default:
		return errors.New("cannot bootstrap --to " + to.String() + ": give zone=NAME, a hostname or system-id=ID")
	}
}
