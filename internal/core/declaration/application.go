package declaration

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// These limits keep one commit small.
const (
	MaxApplications = 500
	// MaxAnnotations bounds the keys and values of one application's annotations together, in bytes.
	MaxAnnotations = 64 << 10
	maxRelations   = 5000
)

// Workloads is the applications that a model is to have, and their relations.
type Workloads struct {
	Applications []Application           `json:"applications,omitempty"`
	Relations    [][2]domain.EndpointRef `json:"relations,omitempty"`
}

// Application is one application as a file declares it.
type Application struct {
	Name        domain.ApplicationName    `json:"name"`
	Charm       CharmChoice               `json:"charm"`
	Resources   map[string]ResourceChoice `json:"resources,omitempty"`
	Base        plugins.Base              `json:"base,omitzero"`
	Constraints constraints.Value         `json:"constraints,omitzero"`
	Units       int                       `json:"units,omitempty"`
	// To has the first units' places. The last serves for the rest.
	To []Target `json:"to,omitempty"`
	// Options are as the file spells them. Reset names those that are to have their defaults.
	Options     charm.Config      `json:"options,omitempty"`
	Reset       []string          `json:"reset,omitempty"`
	Bindings    domain.Bindings   `json:"bindings,omitempty"`
	Storage     map[string]int    `json:"storage,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Exposed is by endpoint. The key "" is for all of them.
	Exposed map[string]domain.ExposedTo `json:"exposed,omitempty"`
	Trust   bool                        `json:"trust,omitempty"`
}

// CharmChoice is a local charm's digest, or else a name on Charmhub.
type CharmChoice struct {
	SHA256   domain.Digest `json:"sha256,omitempty"`
	Name     string        `json:"name,omitempty"`
	Channel  string        `json:"channel,omitempty"`
	Revision *int          `json:"revision,omitempty"`
}

// ResourceChoice is a file's digest, or else a revision on Charmhub.
type ResourceChoice struct {
	SHA256   domain.Digest `json:"sha256,omitempty"`
	Revision int           `json:"revision,omitempty"`
}

// MetBy reports whether a revision is one that the choice allows. It does not matter what the channel has now.
func (c CharmChoice) MetBy(present domain.CharmRevision) bool {
	if c.SHA256 != "" {
		return c.SHA256 == present.SHA256
	}
	return present.Origin == domain.CharmhubCharm && present.Name == c.Name &&
		c.AllowsChannel(present.Channel) && (c.Revision == nil || *c.Revision == present.Number)
}

// AllowsChannel reports whether the choice names no channel, or this one in any spelling.
func (c CharmChoice) AllowsChannel(channel string) bool {
	return c.Channel == "" || fullChannel(c.Channel) == fullChannel(channel)
}

func fullChannel(channel string) string {
	switch first, _, more := strings.Cut(channel, "/"); {
	case slices.Contains([]string{"stable", "candidate", "beta", "edge"}, first):
		return "latest/" + channel
	case !more:
		return channel + "/stable"
	}
	return channel
}

// MetBy reports whether an application that runs a revision needs no other charm or resource.
func (a Application) MetBy(present domain.CharmRevision) bool {
	for name, wanted := range a.Resources {
		has := present.Resources[name]
		if wanted.SHA256 != "" && wanted.SHA256 != has.SHA256 || wanted.SHA256 == "" && (has.Revision == nil || *has.Revision != wanted.Revision) {
			return false
		}
	}
	return a.Charm.MetBy(present)
}

// CheckUnforced refuses the changes of charm that an old or a mistaken file is likely to ask for.
func (a Application) CheckUnforced(present domain.CharmRevision) error {
	switch wanted := a.Charm; {
	case wanted.SHA256 != "" || present.Origin != domain.CharmhubCharm || wanted.Name != present.Name:
	case !wanted.AllowsChannel(present.Channel):
		return domain.Conflictf("it follows channel %s, and the file has %s; --force changes channels", present.Channel, wanted.Channel)
	case wanted.Revision != nil && *wanted.Revision < present.Number:
		return domain.Conflictf("it runs revision %d, and the file has the earlier %d; --force goes back", present.Number, *wanted.Revision)
	}
	return nil
}

var (
	yamlBooleans = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}
	leadingZero  = regexp.MustCompile(`^[-+]?0[0-9]`)
)

// ReadOptions gives YAML's spellings their meaning, which depends on the types that the charm gives the options.
func ReadOptions(written charm.Config, options charm.Options) (charm.Config, error) {
	values := maps.Clone(written)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		switch truth, isWord := yamlBooleans[strings.ToLower(written[name])]; {
		case options[name].Type == charm.Boolean && isWord:
			values[name] = truth
		case options[name].Type == charm.Int && leadingZero.MatchString(written[name]):
			return nil, domain.NotValidf("option %q starts with 0, so it could be octal or decimal; write it in decimal, without the 0", name)
		}
	}
	return values, nil
}

// Find returns the application of a name.
func (w Workloads) Find(name domain.ApplicationName) (Application, bool) {
	i := slices.IndexFunc(w.Applications, func(a Application) bool { return a.Name == name })
	if i < 0 {
		return Application{}, false
	}
	return w.Applications[i], true
}

// Check refuses workloads that make no sense beside some machines.
func (w Workloads) Check(machines []Group) error {
	if len(w.Applications) > MaxApplications || len(w.Relations) > maxRelations {
		return domain.NotValidf("a file may have up to %d applications and %d relations", MaxApplications, maxRelations)
	}
	if _, err := checkGroups(machines, false); err != nil {
		return err
	}
	seen, total := map[domain.ApplicationName]bool{}, 0
	for _, application := range w.Applications {
		switch total += application.Units; {
		case seen[application.Name]:
			return domain.NotValidf("application %s is declared twice", application.Name)
		case application.Units < 0 || application.Units > MaxCount || total > maxTotal:
			return domain.NotValidf("an application may have from 0 to %d units, and a file %d", MaxCount, maxTotal)
		case domain.SizeOf(application.Annotations) > MaxAnnotations:
			return domain.NotValidf("the annotations of %s take more than %d bytes", application.Name, MaxAnnotations)
		}
		seen[application.Name] = true
		for _, target := range application.To {
			if err := w.checkTarget(target, machines); err != nil {
				return domain.NotValidf("%s is placed at %s, %v", application.Name, target, err)
			}
		}
	}
	for _, ends := range w.Relations {
		for _, end := range ends {
			if !seen[end.Application] {
				return domain.NotValidf("the relation of %s and %s names %s, which is not under \"applications\"", ends[0], ends[1], end.Application)
			}
		}
	}
	_, err := w.InPlacementOrder()
	return err
}

// Change is one thing that was done to a model. Its detail holds no option's value.
type Change struct {
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Detail string `json:"detail,omitempty"`
}

type (
	// Action is what a change does.
	Action string
	// Kind is the sort of thing that a change is to.
	Kind string
)

// The actions and kinds of changes.
const (
	Deploy    Action = "deploy"
	Refresh   Action = "refresh"
	Configure Action = "configure"
	Annotate  Action = "annotate"
	Expose    Action = "expose"
	Add       Action = "add"
	Remove    Action = "remove"

	OfApplication Kind = "application"
	OfMachine     Kind = "machine"
	OfUnit        Kind = "unit"
	OfRelation    Kind = "relation"
)
