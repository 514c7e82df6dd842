package applyfile

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/placement"
)

// This file reads how many machines a group has, where they go, and what each is given.

var groupKeys = []string{
	"count", "base", "series", "constraints", "placement", "containers", "annotations",
	"one-per-zone", "pool", "user-data", "renamed-from", "unlabelled",
}

// readPlaces reads count and placement. A list of placements gives the count, unless the file does.
func readPlaces(given fields, group *declaration.Group) (err error) {
	group.Count = 1
	if node := given["placement"]; node.IsList() {
		group.Placements, err = readEach(node, readPlacement)
		group.Count = len(group.Placements)
	} else {
		group.Placement, err = parsed(node, placement.Parse)
		if text, _ := node.Text(); err != nil && strings.Contains(text, ",") {
			err = node.Errorf("several placements are written as a list, such as [node1, zone=b]")
		}
	}
	switch count, has := given["count"]; {
	case err != nil, !has:
	case count.IsList():
		group.Count = 0
		if group.Counts, err = readEach(count, yamlfile.Node.Int); err == nil && len(group.Counts) == 0 {
			err = count.Errorf("the list of counts is empty; for none, write 0")
		}
	default:
		group.Count, err = count.Int()
	}
	return err
}

func readEach[T any](list yamlfile.Node, read func(yamlfile.Node) (T, error)) (values []T, _ error) {
	items, err := list.List()
	for _, item := range items {
		value, err := read(item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, err
}

func readPlacement(item yamlfile.Node) (placement.Directive, error) {
	if item.IsMap() {
		return placement.Directive{}, item.Errorf(`a placement is one word: a hostname, system-id=ID or zone=NAME, with "=" and not ":"`)
	}
	to, err := parsed(item, placement.Parse)
	if err == nil && to.Kind == placement.None {
		err = item.Errorf("this placement is empty, so the file may have been cut short; write a hostname, system-id=ID or zone=NAME")
	}
	return to, err
}

func readSettings(given fields, group *declaration.Group) error {
	var ruleErr, unlabelledErr, userDataErr error
	group.OnePerZone, ruleErr = given["one-per-zone"].Bool()
	group.Unlabelled, unlabelledErr = given["unlabelled"].Bool()
	group.UserData, userDataErr = readUserData(given["user-data"])
	pool, poolErr := given["pool"].Text()
	former, formerErr := given["renamed-from"].Texts()
	group.Pool, group.RenamedFrom = strings.TrimSpace(pool), lists.Map(former, strings.TrimSpace)
	if err := cmp.Or(ruleErr, unlabelledErr, userDataErr, poolErr, formerErr); err != nil {
		return err
	}
	if err := group.CheckUserData(); err != nil {
		return given["user-data"].Errorf("%w", err)
	}
	return nil
}

// readUserData takes a mapping, a text, or the name of a file.
func readUserData(node yamlfile.Node) (string, error) {
	if node.IsList() {
		return "", node.Errorf("user-data must be a mapping of cloud-init's keys, a text, or include-file://PATH")
	}
	if node.IsMap() {
		entries, err := node.Map()
		if err != nil || len(entries) == 0 {
			return "", err
		}
		text, err := yaml.Marshal(node.Tree())
		return string(text), err
	}
	text, err := node.Text()
	if path, named := strings.CutPrefix(text, "include-file://"); named {
		if text, err = yamlfile.ReadText(beside(node, path)); err != nil {
			return "", node.Errorf("user-data includes a file that cannot be read: %w", err)
		}
		if strings.TrimSpace(text) == "" {
			return "", node.Errorf("user-data includes %s, which is empty and may have been cut short; for no user data, leave the key out", path)
		}
	}
	if strings.TrimSpace(text) == "" {
		return "", err
	}
	return text, err
}
