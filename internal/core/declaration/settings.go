package declaration

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

// This file checks a group's keys that need format 2, and says what they change in the machines that exist.

const (
	// MaxUserData bounds one group's user data, in bytes.
	MaxUserData = 256 << 10
	// HiddenUserData stands for user data that an export lacks. It leaves each machine what it has.
	HiddenUserData = config.Hidden

	maxPoolName     = 256
	maxFormerLabels = 100
)

// Key is a key of a group in a file.
type Key string

// The keys that apply changes in the record of a machine that exists.
const (
	OnePerZoneKey Key = "one-per-zone"
	PoolKey       Key = "pool"
	UserDataKey   Key = "user-data"
)

// NeedsFormat2 reports whether a group, or one inside it, has a key that release 0.1.0 lacks.
func (g Group) NeedsFormat2() bool {
	return len(g.Placements)+len(g.RenamedFrom)+len(g.Counts) > 0 || g.OnePerZone || g.Unlabelled || g.Pool != "" || g.UserData != "" ||
		slices.ContainsFunc(g.Containers, Group.NeedsFormat2)
}

// NeedsFormat2 reports whether any group does.
func (d Declaration) NeedsFormat2() bool { return slices.ContainsFunc(d.Machines, Group.NeedsFormat2) }

func (g Group) checkSettings(isContainer bool) error {
	badLabel := slices.IndexFunc(g.RenamedFrom, func(label string) bool { return !labelPattern.MatchString(label) })
	switch {
	case isContainer && (len(g.Placements) > 0 || g.OnePerZone || g.Pool != ""):
		return domain.NotValidf("container %q is where its host is, so it cannot have a placement, a pool or one-per-zone", g.Label)
	case !isContainer && len(g.Counts) > 0:
		return domain.NotValidf("the count of %q must be one number; only containers take a list, with a number for each host", g.Label)
	case slices.ContainsFunc(g.Counts, func(n int) bool { return n < 0 || n > MaxCount }):
		return domain.NotValidf("each count of %q must be from 0 to %d", g.Label, MaxCount)
	case g.Unlabelled && (g.OnePerZone || g.UserData != "" || len(g.RenamedFrom) > 0):
		return domain.NotValidf("%q is unlabelled, and one-per-zone, user-data and renamed-from need a label", g.Label)
	case len(g.Pool) > maxPoolName || strings.ContainsFunc(g.Pool, unicode.IsControl):
		return domain.NotValidf("the pool of %q must be a name of up to %d bytes, on one line", g.Label, maxPoolName)
	case len(g.RenamedFrom) > maxFormerLabels:
		return domain.NotValidf("%q is renamed from more than %d labels", g.Label, maxFormerLabels)
	case badLabel >= 0:
		return domain.NotValidf("%q is renamed from %.64q, which is not a label", g.Label, g.RenamedFrom[badLabel])
	case g.OnePerZone && g.Count > 1 && g.Placement.Kind == placement.Zone:
		return domain.NotValidf("%q cannot have one machine for each zone, and %d in zone %s", g.Label, g.Count, g.Placement.Value)
	}
	for _, container := range g.Containers {
		if len(container.Counts) > g.Count {
			return domain.NotValidf("container %q has %d counts, one for each host, but the count of %q is %d", container.Label, len(container.Counts), g.Label, g.Count)
		}
	}
	return g.checkPlacements()
}

func (g Group) checkPlacements() error {
	switch {
	case len(g.Placements) == 0:
		return nil
	case g.Placement.Kind != placement.None:
		return domain.NotValidf("%q cannot have both one placement and a list of them", g.Label)
	case len(g.Placements) > g.Count:
		return domain.NotValidf("%q has %d placements, but its count is %d; leave the count out to have one machine for each", g.Label, len(g.Placements), g.Count)
	}
	seen := map[string]bool{}
	for _, to := range g.Placements {
		text := to.String()
		if to.Kind == placement.Host {
			text = strings.ToLower(text)
		}
		switch {
		case to.Kind != placement.Zone && !namesNode(to):
			return domain.NotValidf("%q cannot be placed on %q: list hostnames, system-id=ID or zone=NAME", g.Label, to)
		case seen[text] && namesNode(to):
			return domain.NotValidf("%q lists the node %s twice", g.Label, to)
		case seen[text] && g.OnePerZone:
			return domain.NotValidf("%q cannot have one machine for each zone, and two in zone %s", g.Label, to.Value)
		}
		seen[text] = true
	}
	return nil
}

// CheckUserData refuses what the model's cloudinit-userdata would refuse. It is not
// part of Check, since what a later release's parser takes must not change a command's result.
func (g Group) CheckUserData() error {
	switch {
	case g.UserData == "" || g.UserData == HiddenUserData:
		return nil
	case len(g.UserData) > MaxUserData:
		return domain.NotValidf("the user-data of %q is larger than %d KiB", g.Label, MaxUserData>>10)
	case strings.HasPrefix(g.UserData, "include-"):
		// In an exported file, it would name a file on the exporter's machine.
		return domain.NotValidf(`the user-data of %q cannot start with "include-"`, g.Label)
	}
	if _, err := config.ParseCloudInitNamed(string(UserDataKey), g.UserData); err != nil {
		return domain.NotValidf("the user-data of %q is not valid: %v", g.Label, err)
	}
	return nil
}

// CheckRenames refuses renames among sibling groups that would not be safe to repeat.
func CheckRenames(groups []Group) error {
	declared, heirs := map[string]bool{}, map[string]string{}
	for _, group := range groups {
		declared[group.Label] = !group.Unlabelled
	}
	for _, group := range groups {
		for _, former := range group.RenamedFrom {
			switch heir := heirs[former]; {
			case declared[former]:
				return domain.NotValidf("%q is renamed from %q, which is still declared; to use that label again, apply the rename first and then delete renamed-from", group.Label, former)
			case heir != "" && heir != group.Label:
				return domain.NotValidf(`both %q and %q are renamed from %q; to divide its machines, use "muster set-label"`, heir, group.Label, former)
			}
			heirs[former] = group.Label
		}
	}
	return nil
}

// Settings returns what a new machine has from its group.
func (g Group) Settings() domain.GroupSettings {
	return domain.GroupSettings{Pool: g.Pool, OnePerZone: g.OnePerZone, UserData: domain.UserDataDigest(g.UserData)}
}

// update returns a machine with those of its group's settings that it can take
// without being touched, and the keys that changed.
func (d *differ) update(group Group, wanted domain.GroupSettings, machine domain.Machine) (_ domain.Machine, keys []Key) {
	if group.Unlabelled {
		return machine, nil
	}
	if machine.Group.OnePerZone != wanted.OnePerZone {
		machine.Group.OnePerZone, keys = wanted.OnePerZone, append(keys, OnePerZoneKey)
	}
	// A machine that has had a node keeps its pool, or reprovisioning could not take that node again.
	if machine.Group.Pool != wanted.Pool && mayChangePool(machine) {
		machine.Group.Pool, keys = wanted.Pool, append(keys, PoolKey)
	}
	if len(keys) > 0 && machine.Claim == "" && !machine.Started() {
		// What it waits for may have changed.
		machine.Round++
	}
	if machine.Group.UserData != wanted.UserData && group.UserData != HiddenUserData && !d.keepUserData {
		machine, keys = machine.WithUserData(wanted.UserData), append(keys, UserDataKey)
	}
	return machine, keys
}

func mayChangePool(machine domain.Machine) bool {
	return machine.Claim == "" && !machine.EverStarted() && machine.Adopted == "" && machine.Placement.Kind != placement.SSH
}

// settingsDrift says how an updated machine still differs from its group's user data and
// rule. zones has the first of the group's machines in each zone so far.
func (d *differ) settingsDrift(group Group, machine domain.Machine, zones map[string]domain.MachineID) (notes []string) {
	if machine.BootedWithOtherUserData() {
		notes = append(notes, "it booted with other user data, and gets the new only if it is reprovisioned")
	}
	zone := d.nodes[machine.Key.ID].Instance.Hardware.Zone
	switch first, shared := zones[zone]; {
	case !group.OnePerZone || zone == "":
	case shared:
		notes = append(notes, fmt.Sprintf("it shares zone %s with machine %s despite one-per-zone, and is left where it is", zone, first))
	default:
		zones[zone] = machine.Key.ID
	}
	return notes
}
