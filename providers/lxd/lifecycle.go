package lxd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

func (p *provider) Lookup(ctx context.Context, req plugins.LookupRequest) ([]plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	return s.lookup(ctx, req.Claim)
}

func (s *site) lookup(ctx context.Context, claim plugins.Claim) ([]plugins.Instance, error) {
	links, err := listInstances[string](ctx, s, "0")
	if err != nil {
		return nil, err
	}
	var found []plugins.Instance
	for _, link := range links {
		at := rest.ParseLink(link)
		instance, err := s.inspect(ctx, ref{cmp.Or(at.Project, defaultProject), at.Name}, claim)
		if plugins.KindOf(err) == plugins.NotFound {
			continue
		}
		if err != nil {
			return nil, err
		}
		found = append(found, instance)
	}
	return found, nil
}

func (p *provider) Inspect(ctx context.Context, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return plugins.Instance{}, err
	}
	return s.inspect(ctx, parseID(id), claim)
}

func (s *site) inspect(ctx context.Context, r ref, claim plugins.Claim) (plugins.Instance, error) {
	if r.name != nameFor(claim) {
		return plugins.Instance{}, providerutil.NotClaimed(r.id(), claim)
	}
	inst, _, err := s.readClaimed(ctx, r, claim)
	if err != nil {
		return plugins.Instance{}, err
	}
	return describe(inst, s.name), nil
}

func (p *provider) List(ctx context.Context, cluster plugins.ClusterID) ([]plugins.Instance, error) {
	s, err := p.site()
	if err != nil {
		return nil, err
	}
	all, err := listInstances[rest.Instance](ctx, s, "2")
	if err != nil {
		return nil, err
	}
	var listed []plugins.Instance
	for _, inst := range all {
		mark, readable := markOf(inst)
		ours, mayBeOurs := mark.Claim != "" && mark.Cluster == cluster, !readable && strings.HasPrefix(inst.Name, namePrefix)
		if ours || mayBeOurs {
			listed = append(listed, describe(inst, s.name))
		}
	}
	return listed, nil
}

func (p *provider) Mark(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return p.change(ctx, id, mark.Claim, func(s *site, r ref) error {
		return s.update(ctx, r, mark.Claim, func(inst rest.Instance) (rest.Config, error) {
			if current, _ := markOf(inst); current == mark {
				return nil, nil
			}
			return markConfig(mark), checkGeneration(inst, mark)
		})
	})
}

func (p *provider) Start(ctx context.Context, req plugins.StartRequest) error {
	claim := req.Mark.Claim
	return p.change(ctx, req.Instance, claim, func(s *site, r ref) error {
		var started bool
		err := s.update(ctx, r, claim, func(inst rest.Instance) (rest.Config, error) {
			if started = everStarted(inst); started {
				return nil, nil
			}
			return rest.Config{"cloud-init.user-data": string(req.UserData)}, checkGeneration(inst, req.Mark)
		})
		if err != nil || started {
			return err
		}
		_, failure := s.api.Change(ctx, http.MethodPut, r.path("state"), rest.Power{Action: "start"})
		if !rest.OperationFailed(failure) {
			return failure
		}
		// The start may merely have lost to one from another process.
		if err := s.awaitOperations(ctx, r); err != nil {
			return err
		}
		return s.update(ctx, r, claim, func(inst rest.Instance) (rest.Config, error) {
			if isRunning(inst) {
				return nil, nil
			}
			return rest.Config{keyFailure: failure.Error()}, nil
		})
	})
}

func (p *provider) Release(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) (plugins.ReleaseProgress, error) {
	var kept bool
	err := p.change(ctx, id, mark.Claim, func(s *site, r ref) error {
		inst, _, err := s.readClaimed(ctx, r, mark.Claim)
		if err != nil {
			return err
		}
		if err := checkGeneration(inst, mark); err != nil {
			return err
		}
		stored, _ := markOf(inst)
		if kept = plugins.Spares(stored, mark); kept {
			return nil
		}
		var stopErr error
		if inst.Status != statusStopped {
			_, stopErr = s.api.Change(ctx, http.MethodPut, r.path("state"), rest.Power{Action: "stop", Force: true})
		}
		// A stop also fails when the instance has just stopped by itself.
		if _, err := s.api.Change(ctx, http.MethodDelete, r.path(), nil); err != nil {
			return fmt.Errorf("deleting %s: %w", id, cmp.Or(stopErr, err))
		}
		return nil
	})
	if err != nil && plugins.KindOf(err) != plugins.NotFound {
		return plugins.ReleaseProgress{}, err
	}
	return plugins.ReleaseProgress{Done: true, Kept: kept}, nil
}

// change calls do once nothing else is at work on the instance.
func (p *provider) change(ctx context.Context, id plugins.InstanceID, claim plugins.Claim, do func(*site, ref) error) error {
	s, err := p.site()
	if err != nil {
		return err
	}
	r := parseID(id)
	if r.name != nameFor(claim) {
		return providerutil.NotClaimed(r.id(), claim)
	}
	unlock, err := p.locks.Lock(ctx, r.name)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.awaitOperations(ctx, r); err != nil {
		return err
	}
	return do(s, r)
}

// awaitOperations waits for what an earlier call, or an earlier plugin process, left
// running on an instance. LXD shows an instance before its creation is over.
func (s *site) awaitOperations(ctx context.Context, r ref) error {
	err := s.api.WaitAll(ctx, r.project, func(op rest.Operation) bool { return op.WorksOn(r.name) })
	// Versions differ in how they refuse to list the operations of a deleted project.
	if rest.HasStatus(err, http.StatusNotFound) || rest.HasStatus(err, http.StatusInternalServerError) {
		if deleted, unknown := s.projectDeleted(ctx, r.project); deleted || unknown != nil {
			return unknown
		}
	}
	return err
}

// readClaimed reads an instance, and fails with NotFound unless the claim holds it.
func (s *site) readClaimed(ctx context.Context, r ref, claim plugins.Claim) (rest.Instance, rest.ETag, error) {
	inst, version, err := rest.GetVersion[rest.Instance](ctx, s.api, r.path().Expanded())
	if rest.HasStatus(err, http.StatusNotFound) {
		// LXD says the same when only a part, such as the volume, is missing.
		inst, version, err = rest.GetVersion[rest.Instance](ctx, s.api, r.path())
	}
	if rest.HasStatus(err, http.StatusNotFound) {
		if _, err := s.projectDeleted(ctx, r.project); err != nil {
			return inst, "", err
		}
		return inst, "", providerutil.NotClaimed(r.id(), claim)
	}
	if err != nil {
		return inst, "", err
	}
	switch mark, readable := markOf(inst); {
	case !readable:
		return inst, "", fmt.Errorf("the user.muster.* keys of %s cannot be read; its cluster member may be offline", r.id())
	case mark.Claim != claim:
		return inst, "", providerutil.NotClaimed(r.id(), claim)
	}
	return inst, version, nil
}

// update sets the keys that decide returns, unless the instance has changed
// since decide saw it, in which case it asks again.
func (s *site) update(ctx context.Context, r ref, claim plugins.Claim, decide func(rest.Instance) (rest.Config, error)) error {
	for range 5 {
		inst, version, err := s.readClaimed(ctx, r, claim)
		if err != nil {
			return err
		}
		config, err := decide(inst)
		if err != nil || config == nil {
			return err
		}
		if err := s.api.Patch(ctx, r.path(), version, rest.Update{Config: config}); !rest.HasStatus(err, http.StatusPreconditionFailed) {
			return err
		}
	}
	return errors.New("something else keeps changing " + r.name)
}

func checkGeneration(inst rest.Instance, mark plugins.Mark) error {
	stored, _ := markOf(inst)
	return providerutil.CheckGeneration(inst.Name, stored, mark)
}
