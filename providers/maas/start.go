package maas

import (
	"context"
	"encoding/base64"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

func (p *provider) Start(ctx context.Context, req plugins.StartRequest) error {
	claim := req.Mark.Claim
	s, end, err := p.begin(ctx, claim)
	if err != nil {
		return err
	}
	defer end()
	claimed, err := s.ownership.named(ctx, claim)
	if err != nil {
		return err
	}
	node, found := find(claimed, api.SystemID(req.Instance))
	if !found {
		// The listing may be wrong. If the claim holds a node that has lost its agent_name, its release has begun.
		if node, found, err = s.ownership.readClaimed(ctx, api.SystemID(req.Instance), claim); err != nil {
			return err
		}
		found = found && !claimedWithoutName(node, claim) && adopter(node) == ""
	}
	if !found || node.Status.Leaving() {
		return notClaimed(req.Instance)
	}
	if err := checkGeneration(node, req.Mark); err != nil {
		return err
	}
	if node.Status == api.Allocated && !started.reached(node, claim) {
		if node, err = s.deploy(ctx, node, req); err != nil {
			return err
		}
	}
	if _, err := s.record(ctx, node, req.Mark, started); err != nil {
		return err
	}
	if err := s.releaseSurplus(ctx, claimed, node.ID, req.Mark); err != nil {
		// The machine has started, and Lookup will keep reporting the surplus.
		slog.WarnContext(ctx, "cannot release a surplus VM", "claim", claim, "error", err)
	}
	return nil
}

func (s *site) deploy(ctx context.Context, node api.Node, req plugins.StartRequest) (api.Node, error) {
	if !hasDisk(node) {
		return node, plugins.Errorf(plugins.NoCapacity, "%s has no disk", node.Hostname)
	}
	// A deploy that lands after a release allocates the node again. The
	// agent_name in this form then keeps it within the claim's reach.
	form := claimForm(req.Mark)
	form["distro_series"] = ifSet(distroSeries(req.Spec))
	form["user_data"] = ifSet(base64.StdEncoding.EncodeToString(req.UserData))
	deploying, err := s.client.Deploy(ctx, node.ID, form)
	switch refusal := api.RefusalOf(err); {
	case err == nil:
		return deploying, nil
	case needsAnotherNode(refusal):
		return node, plugins.Errorf(plugins.NoCapacity, "deploying %s: %w", node.Hostname, err)
	case needsAnotherRequest(refusal):
		return node, plugins.Errorf(plugins.Invalid, "deploying %s: %w", node.Hostname, err)
	case refusal.Status == http.StatusConflict && refusal.Cause != api.Conflict:
		// An earlier request may have landed since the node was read.
		now, claimed, readErr := s.ownership.readClaimed(ctx, node.ID, req.Mark.Claim)
		if readErr != nil {
			return node, readErr
		}
		if !claimed || now.Status.Leaving() {
			return node, notClaimed(req.Instance)
		}
		if now.Status != api.Allocated {
			return now, nil
		}
	}
	return node, settledIf(err, s.ownership.whyRefused(ctx, "deploying", node, req.Mark.Claim, err))
}

// needsAnotherNode picks out a 400 about how the node is set up in MAAS.
func needsAnotherNode(refusal api.Refusal) bool {
	return refusal.Fields["distro_series"] == "" &&
		slices.ContainsFunc([]string{"network", "storage", "hwe_kernel"}, func(field string) bool { return refusal.Fields[field] != "" })
}

// needsAnotherRequest tells a 400 about the request from one about the rack.
// MAAS checks the form first, and answers with JSON by field; what goes wrong
// after that is plain text. A series is checked against the images that MAAS
// can see, so if it can see none at all, the series is not to blame.
func needsAnotherRequest(refusal api.Refusal) bool {
	if _, choices, listed := strings.Cut(refusal.Fields["distro_series"], "one of:"); listed {
		return strings.Trim(choices, " '.,") != ""
	}
	return len(refusal.Fields) > 0
}

// ubuntuSeries is for MAAS before 3.6, which knows releases only by name.
var ubuntuSeries = map[string]string{
	"16.04": "xenial", "18.04": "bionic", "20.04": "focal", "22.04": "jammy",
	"22.10": "kinetic", "23.04": "lunar", "23.10": "mantic", "24.04": "noble",
	"24.10": "oracular", "25.04": "plucky", "25.10": "questing", "26.04": "resolute",
}

// distroSeries names the image to deploy. Empty means the site's default.
func distroSeries(spec plugins.Spec) string {
	if image := spec.Constraints.ImageID; image != "" || spec.Base == (plugins.Base{}) {
		return image
	}
	release, _, _ := strings.Cut(spec.Base.Channel, "/")
	if series, known := ubuntuSeries[release]; known && spec.Base.OS == "ubuntu" {
		return series
	}
	return spec.Base.OS + "/" + release
}
