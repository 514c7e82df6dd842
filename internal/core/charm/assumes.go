package charm

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

const kubernetesFeature = "k8s-api"

var (
	// featurePattern matches "k8s-api", "juju >= 3.1" and "juju < 4".
	featurePattern = regexp.MustCompile(`^([a-z][a-z0-9-]{0,63})(?:\s*(>=|<)\s*(\S{1,64}))?$`)
	// versionPattern matches "3", "3.6.1", "3.6.1.2" and "4.0-beta1".
	versionPattern = regexp.MustCompile(`^([0-9]{1,9})(?:\.([0-9]{1,9}))?(?:\.([0-9]{1,9})|(-[a-z]+)[0-9]*)?(?:\.([0-9]{1,9}))?$`)
)

// checkAssumes refuses a charm that needs what muster does not offer.
func checkAssumes(top mapping) error {
	unmet, err := unmetOf(top.at("assumes"), false)
	switch {
	case err != nil:
		return err
	case unmet == kubernetesFeature:
		return forKubernetes(top.at("assumes"), "it assumes "+kubernetesFeature)
	case unmet != "":
		return top.at("assumes").Errorf("the charm assumes %.300s, and muster offers only juju %s, on machines", unmet, JujuVersion)
	}
	oldest, err := top.at("min-juju-version").Text()
	if err != nil || oldest == "" {
		return err
	}
	if unmet, err = unmetFeature(top.at("min-juju-version"), "juju >= "+oldest); unmet != "" {
		return top.at("min-juju-version").Errorf("the charm needs %s, and muster offers juju %s", unmet, JujuVersion)
	}
	return err
}

// unmetOf returns the part of a list of expressions that is not met, or "".
func unmetOf(list yamlfile.Node, anyWillDo bool) (string, error) {
	items, err := list.List()
	if err != nil {
		return "", err
	}
	var unmet []string
	for _, item := range items {
		text, err := unmetExpression(item)
		if err != nil {
			return "", err
		}
		if text != "" {
			unmet = append(unmet, text)
		}
	}
	switch {
	case !anyWillDo:
		return strings.Join(unmet, " and "), nil
	case len(unmet) == 0 || len(unmet) < len(items):
		return "", nil
	}
	return fmt.Sprintf("one of (%s)", strings.Join(unmet, "; ")), nil
}

func unmetExpression(node yamlfile.Node) (string, error) {
	if !node.IsMap() {
		text, err := node.Text()
		if err != nil {
			return "", err
		}
		return unmetFeature(node, strings.TrimSpace(text))
	}
	entries, err := node.Map()
	if err != nil || len(entries) != 1 || entries[0].Key != "any-of" && entries[0].Key != "all-of" {
		return "", node.Errorf(`a mapping under "assumes" must have one key, any-of or all-of`)
	}
	return unmetOf(entries[0].Value, entries[0].Key == "any-of")
}

func unmetFeature(node yamlfile.Node, text string) (string, error) {
	parts := featurePattern.FindStringSubmatch(text)
	if parts == nil || parts[2] != "" && versionOrder(parts[3]) == nil {
		return "", node.Errorf(`%.64q is not a feature such as "juju >= 3.1" or "juju < 4"`, text)
	}
	feature, comparison, version := parts[1], parts[2], parts[3]
	atLeast := slices.Compare(versionOrder(JujuVersion), versionOrder(version)) >= 0
	if feature == "juju" && (comparison == "" || atLeast == (comparison == ">=")) {
		return "", nil
	}
	return strings.TrimSpace(feature + " " + comparison + " " + version), nil
}

// versionOrder returns numbers that sort as versions do, or nil for text that is no version.
func versionOrder(version string) []int {
	parts := versionPattern.FindStringSubmatch(version)
	if parts == nil {
		return nil
	}
	order := make([]int, 4)
	for i, digits := range []string{parts[1], parts[2], parts[3], parts[5]} {
		order[i], _ = strconv.Atoi(digits)
	}
	if isPrerelease := parts[4] != ""; isPrerelease {
		order[2] = -1
	}
	return order
}
