package lxd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

const (
	typeContainer = "container"
	typeVM        = "virtual-machine"
)

func (p *provider) Acquire(ctx context.Context, req plugins.AcquireRequest) (plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return plugins.Instance{}, err
	}
	claim := req.Mark.Claim
	r := ref{projectOf(req.Spec), nameFor(claim)}
	unlock, err := p.locks.Lock(ctx, r.name)
	if err != nil {
		return plugins.Instance{}, err
	}
	defer unlock()

	var found []plugins.Instance
	project, unusable := s.project(ctx, r.project)
	switch plugins.KindOf(unusable) {
	case "":
		found, err = s.findClaimed(ctx, r, claim)
	case plugins.Invalid:
		// An earlier call may have been given another project.
		found, err = s.lookup(ctx, claim)
	default:
		err = unusable
	}
	if err != nil {
		return plugins.Instance{}, err
	}
	if len(found) > 0 {
		return found[0], nil
	}
	if unusable != nil {
		return plugins.Instance{}, unusable
	}
	failure := p.create(ctx, s, r, project, req)
	// A creation also fails when one from another process got there first.
	if found, err = s.findClaimed(ctx, r, claim); err != nil {
		return plugins.Instance{}, plugins.Errorf(plugins.Transient, "%w", cmp.Or(failure, err))
	}
	switch {
	case len(found) > 0:
		return found[0], nil
	case failure == nil:
		return plugins.Instance{}, fmt.Errorf("%s vanished as soon as it was created", r.id())
	case rest.OperationFailed(failure), rest.HasStatus(failure, http.StatusBadRequest):
		return plugins.Instance{}, plugins.Errorf(plugins.Invalid, "%w", failure)
	}
	return plugins.Instance{}, failure
}

// findClaimed returns the claim's instance, if any, once LXD has finished work on it.
func (s *site) findClaimed(ctx context.Context, r ref, claim plugins.Claim) ([]plugins.Instance, error) {
	if err := s.awaitOperations(ctx, r); err != nil {
		return nil, err
	}
	switch instance, err := s.inspect(ctx, r, claim); plugins.KindOf(err) {
	case "":
		return []plugins.Instance{instance}, nil
	case plugins.NotFound:
		// The project setting may have changed since an earlier call.
		return s.lookup(ctx, claim)
	default:
		return nil, err
	}
}

func (p *provider) create(ctx context.Context, s *site, r ref, project rest.Project, req plugins.AcquireRequest) error {
	available, err := s.servers(ctx, project)
	if err != nil {
		return err
	}
	place, err := available.choose(req)
	if err != nil {
		return err
	}
	if s.host != nil {
		if err := p.prepareHost(ctx, s); err != nil {
			return err
		}
	}
	profile, err := rest.Get[rest.Profile](ctx, s.api, rest.Path(r.project, "profiles", "default"))
	if err != nil {
		return err
	}
	networks, err := s.networks(ctx, r.project)
	if err != nil {
		return err
	}
	var plan nicPlan
	if s.host != nil {
		plan, err = s.host.planNICs(networks, req.Spec)
	} else {
		plan, err = planNICs(profile.Devices, networks, req.Spec.Constraints.Spaces)
	}
	if err != nil {
		return err
	}
	instance, err := newInstance(req, profile.Devices, plan)
	if err != nil {
		return err
	}
	// LXD's own refusal would not name the pool.
	_, root := rootDisk(instance.Devices)
	if _, err := rest.Get[rest.Pool](ctx, s.api, rest.Path(r.project, "storage-pools", root["pool"])); rest.HasStatus(err, http.StatusNotFound) {
		return plugins.Errorf(plugins.Invalid, "%s has no storage pool %q", s.api.Product.Name, root["pool"])
	}
	want := wantedImage{base: req.Spec.Base, arch: place.Hardware.Arch, instanceType: instance.Type}
	if instance.Source.Fingerprint, err = p.image(ctx, s, r.project, want, req.Spec.Settings[settingImageServer]); err != nil {
		return err
	}
	collection := rest.Path(r.project, "instances")
	if available.clustered && !available.untargeted {
		collection = collection.With("target", place.ID)
	}
	if _, err := s.api.Change(ctx, http.MethodPost, collection, instance); err != nil {
		return fmt.Errorf("creating %s: %w", r.id(), err)
	}
	return nil
}

// newInstance is what to ask LXD for, but for the image.
func newInstance(req plugins.AcquireRequest, profile rest.Devices, plan nicPlan) (rest.NewInstance, error) {
	want := req.Spec.Constraints
	instance := rest.NewInstance{
		Name:    nameFor(req.Mark.Claim),
		Type:    cmp.Or(want.VirtType, typeContainer),
		Source:  rest.Source{Type: "image"},
		Config:  markConfig(req.Mark),
		Devices: rest.Devices{},
	}
	if instance.Type != typeContainer && instance.Type != typeVM {
		return instance, plugins.Errorf(plugins.Invalid, "virt-type %q is neither %s nor %s", want.VirtType, typeContainer, typeVM)
	}
	if want.Cores > 0 {
		instance.Config["limits.cpu"] = strconv.FormatUint(want.Cores, 10)
	}
	if want.MemMiB > 0 {
		instance.Config["limits.memory"] = fmt.Sprintf("%dMiB", want.MemMiB)
	}

	// A device replaces the profile's device of that name as a whole.
	name, inherited := rootDisk(profile)
	root := rest.Config{"type": "disk", "path": "/"}
	maps.Copy(root, inherited)
	if root["pool"] = cmp.Or(want.RootDiskSource, root["pool"]); root["pool"] == "" {
		return instance, plugins.Errorf(plugins.Invalid, "LXD's default profile has no root disk: run lxd init or incus admin init, or set root-disk-source")
	}
	if want.RootDiskMiB > 0 {
		root["size"] = fmt.Sprintf("%dMiB", want.RootDiskMiB)
	}
	instance.Devices[name] = root
	if err := plan.apply(&instance, profile); err != nil {
		return instance, err
	}
	err := addCharmProfile(&instance, req.Spec.LXDProfile)
	return instance, err
}
