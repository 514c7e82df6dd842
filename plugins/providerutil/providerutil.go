// Package providerutil has optional helpers for things that most providers need.
package providerutil

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	"github.com/muster-ha/muster/plugins"
)

// CheckGeneration fails with Fenced if the mark stored on the named instance is
// from a newer generation of the cluster than the caller's.
func CheckGeneration(name string, stored, caller plugins.Mark) error {
	if stored.Generation > caller.Generation {
		return plugins.Errorf(plugins.Fenced, "%s belongs to generation %d of the cluster, and this is generation %d",
			name, stored.Generation, caller.Generation)
	}
	return nil
}

// NotClaimed returns the NotFound error for an instance that a claim does not hold.
func NotClaimed(id plugins.InstanceID, claim plugins.Claim) error {
	return plugins.Errorf(plugins.NotFound, "instance %q is gone, or no longer belongs to this machine (claim %s)", id, claim)
}

// InspectByLookup implements [plugins.Inspector] for a provider whose Lookup reads
// the one instance itself, so that an empty answer proves that it is gone.
func InspectByLookup(ctx context.Context, p plugins.Provider, id plugins.InstanceID, claim plugins.Claim) (plugins.Instance, error) {
	found, err := p.Lookup(ctx, plugins.LookupRequest{Claim: claim, Candidate: plugins.Candidate{ID: string(id)}})
	if err != nil || len(found) == 0 {
		return plugins.Instance{}, cmp.Or(err, NotClaimed(id, claim))
	}
	return found[0], nil
}

// ZoneAllowed reports whether a zones constraint permits a zone.
func ZoneAllowed(zones plugins.Filter, zone string) bool {
	return (len(zones.Include) == 0 || slices.Contains(zones.Include, zone)) && !slices.Contains(zones.Exclude, zone)
}

// DebianArch turns the kernel's name for an architecture, or Go's, into the one
// that [plugins.Hardware] wants.
func DebianArch(name string) string {
	return cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64el"}[name], name)
}

// OpenFile returns a file's content: that of its Source, if it has one.
func OpenFile(file plugins.File) (io.ReadCloser, error) {
	if file.Source == "" {
		return io.NopCloser(bytes.NewReader(file.Content)), nil
	}
	return os.Open(file.Source)
}
