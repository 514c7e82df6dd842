package charmhub

import (
	"cmp"
	"context"
	"crypto/rand"
	stderrors "errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/binaries/charmfile"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

const (
	defaultChannel = "stable"
	// maxListed bounds the channels that an error lists.
	maxListed = 20
)

// channelPattern matches track/risk/branch, and the shorter forms.
var channelPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}(/[A-Za-z0-9][A-Za-z0-9_.-]{0,127}){0,2}$`)

// Query says which release of a charm is wanted.
type Query struct {
	Name string
	// Channel is "" for the stable channel of the charm's default track.
	Channel string
	// Revision, if it is set, overrides Channel, Base and Arch.
	Revision *int
	// Base is zero to let Charmhub choose.
	Base plugins.Base
	Arch string
}

// Release is a revision of a charm.
type Release struct {
	Revision int
	// Channel is the one to follow from now on.
	Channel string
	Archive File
	// Resources are those released with it. A query by revision finds none.
	Resources []Resource
}

// Resource is a revision of one of a charm's resources.
type Resource struct {
	Name     string `json:"name"`
	Revision int    `json:"revision"`
	File     File   `json:"download"`
}

// Check refuses a resource that cannot be downloaded.
func (r Resource) Check() error {
	return errors.Annotatef(r.File.check(charmfile.MaxResourceSize), "resource %.100q", r.Name)
}

// Resolve finds the release that a query means.
func (c *Client) Resolve(ctx context.Context, query Query) (Release, error) {
	if err := charm.CheckName(query.Name); err != nil {
		return Release{}, domain.NotValidf("%v", err)
	}
	if query.Channel != "" && !channelPattern.MatchString(query.Channel) {
		return Release{}, domain.NotValidf("%.100q is not a channel, such as stable or 14/edge", query.Channel)
	}
	found, err := c.install(ctx, query)
	if refused, ok := stderrors.AsType[*refusal](err); ok && query.Revision == nil && query.Base == (plugins.Base{}) {
		if base, suggested := suggestedBase(refused, query); suggested {
			query.Base = base
			found, err = c.install(ctx, query)
		}
	}
	if err != nil {
		return Release{}, explain(err, query)
	}
	if found.Charm.Type == "bundle" {
		return Release{}, domain.NotValidf("%q is a bundle, and muster fetches only charms from Charmhub; download the bundle, and deploy its file or archive", query.Name)
	}
	if err := found.Charm.Download.check(charmfile.MaxSize); err != nil {
		return Release{}, domain.NotValidf("charm %q: %v", query.Name, err)
	}
	// The effective channel names the track, so a later refresh stays on it if the default track changes.
	channel := query.Channel
	if channel == "" && channelPattern.MatchString(found.Channel) {
		channel = found.Channel
	}
	return Release{Revision: found.Charm.Revision, Channel: cmp.Or(channel, defaultChannel), Archive: found.Charm.Download, Resources: found.Charm.Resources}, nil
}

func (c *Client) install(ctx context.Context, query Query) (result, error) {
	wanted := action{Action: "install", Key: rand.Text(), Name: query.Name, Revision: query.Revision}
	if query.Revision == nil {
		wanted.Channel = cmp.Or(query.Channel, defaultChannel)
		wanted.Base = &wireBase{Name: cmp.Or(query.Base.OS, unspecified), Channel: cmp.Or(query.Base.Channel, unspecified), Arch: query.Arch}
	}
	answer, err := ask[refreshResponse](ctx, c, "/refresh", &refreshRequest{
		Context: []struct{}{}, Actions: []action{wanted}, Fields: []string{"bases", "download", "id", "name", "resources", "revision", "type"},
	})
	switch {
	case err != nil:
		return result{}, err
	case len(answer.Results) != 1:
		return result{}, errors.Errorf("Charmhub gave %d answers to one question; check charmhub-url in model-config", len(answer.Results))
	case answer.Results[0].Error != nil:
		return result{}, answer.Results[0].Error
	}
	return answer.Results[0], nil
}

// suggestedBase returns the first of Charmhub's default bases that suits the
// architecture, or else the first that has a release in the channel.
func suggestedBase(refused *refusal, query Query) (plugins.Base, bool) {
	candidates := slices.Clone(refused.Extra.DefaultBases)
	for _, release := range refused.Extra.Releases {
		if strings.TrimPrefix(release.Channel, "latest/") == strings.TrimPrefix(cmp.Or(query.Channel, defaultChannel), "latest/") {
			candidates = append(candidates, release.Base)
		}
	}
	found, ok := lists.Find(candidates, func(b wireBase) bool { return b.runsOn(query.Arch) })
	base, err := charm.BaseOf(found.Name, found.Channel)
	return base, ok && err == nil
}

func explain(err error, query Query) error {
	refused, ok := stderrors.AsType[*refusal](err)
	switch {
	case ok && refused.isNoSuchName():
		return domain.NotFoundf("Charmhub has no charm named %q; for a local charm, give a path such as ./%s", query.Name, query.Name)
	case !ok || !refused.isNoRelease():
		return errors.Annotatef(err, "looking up charm %q", query.Name)
	case query.Revision != nil:
		return domain.NotFoundf("charm %q has no revision %d on Charmhub", query.Name, *query.Revision)
	}
	platform := strings.TrimSpace(constraints.FormatBase(query.Base) + " " + query.Arch)
	return domain.NotFoundf("charm %q has no release in channel %s for %s%s", query.Name, cmp.Or(query.Channel, defaultChannel), platform, alternatives(refused, query))
}

// alternatives lists what Charmhub does have, by channel.
func alternatives(refused *refusal, query Query) string {
	bases := map[string][]string{}
	add := func(channel string, offered wireBase) {
		base, err := charm.BaseOf(offered.Name, offered.Channel)
		if err != nil || !channelPattern.MatchString(channel) || !channelPattern.MatchString(offered.Arch) {
			return
		}
		text := constraints.FormatBase(base)
		if !offered.runsOn(query.Arch) {
			text += " (" + offered.Arch + ")"
		}
		bases[channel] = append(bases[channel], text)
	}
	for _, release := range refused.Extra.Releases {
		add(release.Channel, release.Base)
	}
	for _, base := range refused.Extra.DefaultBases {
		add(cmp.Or(query.Channel, defaultChannel), base)
	}
	if len(bases) == 0 {
		return ""
	}
	lines := lists.Map(slices.Sorted(maps.Keys(bases)), func(channel string) string {
		return fmt.Sprintf("\n  %s: %.400s", channel, strings.Join(slices.Compact(slices.Sorted(slices.Values(bases[channel]))), ", "))
	})
	if len(lines) > maxListed {
		lines = append(lines[:maxListed], fmt.Sprintf("\n  and %d more channels", len(lines)-maxListed))
	}
	return "; choose one of these with --channel and --base:" + strings.Join(lines, "")
}

// ResourceRevision finds one revision of a charm's resource. Both names must be plain.
func (c *Client) ResourceRevision(ctx context.Context, charmName, name string, revision int) (Resource, error) {
	answer, err := ask[revisionsResponse](ctx, c, "/resources/"+charmName+"/"+name+"/revisions", nil)
	if err != nil {
		return Resource{}, errors.Annotatef(err, "looking up resource %q", name)
	}
	found, ok := lists.Find(answer.Revisions, func(r Resource) bool { return r.Revision == revision })
	if !ok {
		return Resource{}, domain.NotFoundf("resource %q of charm %q has no revision %d on Charmhub", name, charmName, revision)
	}
	found.Name = name
	return found, nil
}
