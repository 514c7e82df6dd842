package charm

import (
	stderrors "errors"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

const maxNameLength = 100

var (
	charmNamePattern = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$`)
	// Plain names become parts of paths and of hooks' names.
	plainNamePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
)

// CheckName refuses what cannot be a charm's name.
func CheckName(name string) error {
	if len(name) > maxNameLength || !charmNamePattern.MatchString(name) {
		return errors.Errorf("%.120q is not a charm's name: use up to %d lowercase letters, digits and hyphens, "+
			"with a letter first and a letter in each part", name, maxNameLength)
	}
	return nil
}

func checkPlainName(kind string, entry yamlfile.Entry) error {
	if len(entry.Key) > maxNameLength || !plainNamePattern.MatchString(entry.Key) {
		return entry.Errorf("%s name %.120q is not a plain name: use up to %d letters, digits, hyphens, underscores and dots", kind, entry.Key, maxNameLength)
	}
	return nil
}

// forKubernetes refuses a charm because of what a node says.
func forKubernetes(node yamlfile.Node, sign string) error {
	return node.Errorf("this is a Kubernetes charm (%s), and muster runs only machine charms", sign)
}

func (d *Definition) readMetadata(top mapping) (err error) {
	if d.Name, err = top.at("name").Text(); err != nil {
		return err
	}
	if d.Name == "" {
		return errors.Errorf(`%s has no "name"`, MetadataFile)
	}
	if err := CheckName(d.Name); err != nil {
		return top.at("name").Errorf("%v", err)
	}
	for _, key := range []string{"containers", "deployment"} {
		if entries, err := top.at(key).Map(); err != nil || len(entries) > 0 {
			return forKubernetes(top.at(key), "it has "+key)
		}
	}
	if d.Summary, err = top.at("summary").Text(); err != nil {
		return err
	}
	d.Summary = strings.TrimSpace(d.Summary)
	if d.Subordinate, err = top.flag("subordinate"); err != nil {
		return err
	}
	if d.Resources, err = readEach(top.at("resources"), readResource); err != nil {
		return err
	}
	for _, read := range []func(mapping) error{d.readSeries, checkAssumes, d.readEndpoints, d.readExtraBindings} {
		if err := read(top); err != nil {
			return err
		}
	}
	d.Storage, err = readEach(top.at("storage"), readStorage)
	return err
}

func (d *Definition) readEndpoints(top mapping) error {
	joinsPrincipal := false
	for _, role := range []Role{Provides, Requires, Peers} {
		entries, err := top.at(string(role)).Map()
		if err != nil {
			return err
		}
		for _, entry := range entries {
			endpoint, err := readEndpoint(role, entry)
			if err != nil {
				return err
			}
			if err := d.addEndpoint(entry, endpoint); err != nil {
				return err
			}
			joinsPrincipal = joinsPrincipal || role == Requires && endpoint.ContainerScoped
		}
	}
	if d.Subordinate && !joinsPrincipal {
		return top.at("subordinate").Errorf(`a subordinate charm needs an endpoint under "requires" with "scope: container"`)
	}
	return nil
}

func (d *Definition) addEndpoint(entry yamlfile.Entry, endpoint Endpoint) error {
	reserved := func(name string) bool {
		return !strings.HasPrefix(d.Name, "juju-") && (name == "juju" || strings.HasPrefix(name, "juju-"))
	}
	joinsPrincipal := d.Subordinate && endpoint.Role == Requires && endpoint.ContainerScoped
	switch other, taken := d.Endpoints[entry.Key]; {
	case taken:
		return entry.Errorf("endpoint %q is under both %q and %q", entry.Key, other.Role, endpoint.Role)
	case reserved(entry.Key) && !joinsPrincipal:
		return entry.Errorf("the endpoint name %q is reserved", entry.Key)
	case reserved(endpoint.Interface) && endpoint.Role != Requires:
		return entry.Errorf("endpoint %q has the reserved interface %.120q", entry.Key, endpoint.Interface)
	}
	if d.Endpoints == nil {
		d.Endpoints = map[string]Endpoint{}
	}
	d.Endpoints[entry.Key] = endpoint
	return nil
}

// readEndpoint reads an interface's name, or a mapping that has one.
func readEndpoint(role Role, entry yamlfile.Entry) (endpoint Endpoint, err error) {
	if err := checkPlainName("endpoint", entry); err != nil {
		return endpoint, err
	}
	endpoint.Role = role
	if entry.Value.IsMap() {
		err = endpoint.readFields(entry.Value)
	} else {
		endpoint.Interface, err = entry.Value.Text()
	}
	if err == nil && endpoint.Interface == "" {
		err = entry.Errorf("endpoint %q has no interface", entry.Key)
	}
	return endpoint, err
}

func (e *Endpoint) readFields(node yamlfile.Node) error {
	fields, err := mappingOf(node)
	scope, scopeErr := fields.at("scope").Text()
	if !slices.Contains([]string{"", "global", "container"}, scope) {
		scopeErr = fields.at("scope").Errorf(`"scope" must be global or container`)
	}
	e.ContainerScoped = scope == "container"
	var interfaceErr, optionalErr, limitErr error
	e.Interface, interfaceErr = fields.at("interface").Text()
	e.Optional, optionalErr = fields.flag("optional")
	if !fields.at("limit").IsNull() {
		e.Limit, limitErr = fields.at("limit").Int()
		e.Limit = max(e.Limit, 0)
	}
	return stderrors.Join(err, scopeErr, interfaceErr, optionalErr, limitErr)
}

func (d *Definition) readExtraBindings(top mapping) error {
	entries, err := top.at("extra-bindings").Map()
	for _, entry := range entries {
		if err := checkPlainName("binding", entry); err != nil {
			return err
		}
		if _, taken := d.Endpoints[entry.Key]; taken {
			return entry.Errorf("%q is both an extra binding and an endpoint", entry.Key)
		}
		d.ExtraBindings = append(d.ExtraBindings, entry.Key)
	}
	slices.Sort(d.ExtraBindings)
	return err
}
