// Package declaration describes the machines and applications that a model is to
// have, and works out how the model differs. It does no I/O.
//
// The JSON form of these types is part of the log's format.
package declaration

import (
	"regexp"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

// These limits catch a mistyped count.
const (
	// MaxCount is the most machines under one label.
	MaxCount = 1000
	maxTotal = 10000
)

// Declaration is what an operator wants.
type Declaration struct {
	// Controllers of 0 leaves their number as it is.
	Controllers int     `json:"controllers,omitempty"`
	Machines    []Group `json:"machines,omitempty"`
}

// Group is the machines that have one label.
type Group struct {
	Label       string              `json:"label"`
	Count       int                 `json:"count"`
	Base        plugins.Base        `json:"base,omitzero"`
	Constraints constraints.Value   `json:"constraints,omitzero"`
	Placement   placement.Directive `json:"placement,omitzero"`
	// Containers are on each of the machines.
	Containers []Group `json:"containers,omitempty"`

	// The rest needs format 2.

	// Placements, in place of Placement, has one for each of some of the machines. Its order means nothing.
	Placements []placement.Directive `json:"placements,omitempty"`
	// Counts, in place of Count, is how many of a group of containers each host has. Its order means nothing.
	Counts     []int  `json:"counts,omitempty"`
	OnePerZone bool   `json:"one-per-zone,omitempty"`
	Pool       string `json:"pool,omitempty"`
	// UserData may hold secrets.
	UserData string `json:"user-data,omitempty"`
	// RenamedFrom are labels whose machines are to get this one.
	RenamedFrom []string `json:"renamed-from,omitempty"`
	// Unlabelled means that the machines bear no label, and are never removed. Label then only names the group.
	Unlabelled bool `json:"unlabelled,omitempty"`
}

var labelPattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,62}$`)

// Check refuses a group that makes no sense. It does not look into its containers.
func (g Group) Check(isContainer bool) error {
	switch kind := g.Placement.Kind; {
	case !labelPattern.MatchString(g.Label):
		return domain.NotValidf(`%.64q is not a label: use up to 63 letters, digits, ".", "_" and "-", starting with a letter or digit`, g.Label)
	case g.Count < 0 || g.Count > MaxCount:
		return domain.NotValidf("the count of %q must be from 0 to %d", g.Label, MaxCount)
	case isContainer && (kind != placement.None || len(g.Containers) > 0):
		return domain.NotValidf("container %q can have neither a placement nor containers", g.Label)
	case kind == placement.SSH:
		return domain.NotValidf("%q cannot be placed over SSH: enrol the host with add-machine, and label it with --map-machines", g.Label)
	case kind == placement.Machine:
		return domain.NotValidf("%q cannot be placed on a machine: --map-machines gives a label to one that exists", g.Label)
	case kind == placement.Container:
		return domain.NotValidf(`%q cannot be placed in a container: list it under its host's "containers"`, g.Label)
	case g.Count > 1 && g.Placement.NamesHost():
		return domain.NotValidf("%q cannot have %d machines on the one node %s", g.Label, g.Count, g.Placement)
	}
	return g.checkSettings(isContainer)
}

func checkGroups(groups []Group, areContainers bool) (total int, err error) {
	seen := map[string]bool{}
	for _, group := range groups {
		if err := group.Check(areContainers); err != nil {
			return 0, err
		}
		if seen[group.Label] {
			return 0, domain.NotValidf("label %q is declared twice", group.Label)
		}
		seen[group.Label] = true
		each, err := checkGroups(group.Containers, true)
		if err != nil {
			return 0, err
		}
		total += group.Count * (1 + each)
		for _, container := range group.Containers {
			for _, count := range container.Counts {
				total += count
			}
		}
		if total > maxTotal {
			return 0, domain.NotValidf("more than %d machines and containers are declared", maxTotal)
		}
	}
	return total, CheckRenames(groups)
}
