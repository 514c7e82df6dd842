package charm

import (
	stderrors "errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

// This file reads what a unit is given beside its charm: storage and resources.

const maxFilenameLength = 255

// countPattern matches "2", "0-3", and "1-" or "1+" for no upper bound.
var countPattern = regexp.MustCompile(`^([0-9]{1,9})(?:([-+])|-([0-9]{1,9}))?$`)

func readStorage(entry yamlfile.Entry) (StorageSpec, error) {
	if err := checkPlainName("storage", entry); err != nil {
		return StorageSpec{}, err
	}
	fields, err := mappingOf(entry.Value)
	kind, kindErr := fields.at("type").Text()
	location, locationErr := fields.at("location").Text()
	least, most, countErr := readCount(fields.at("multiple"))
	if err := stderrors.Join(err, kindErr, locationErr, countErr); err != nil {
		return StorageSpec{}, err
	}
	spec := StorageSpec{Block: kind == "block", Location: location, Min: least, Max: most}
	switch {
	case kind != "block" && kind != "filesystem":
		return spec, entry.Errorf(`storage %q must have a "type" of filesystem or block`, entry.Key)
	case spec.Block && spec.Min > 0:
		return spec, entry.Errorf("the charm requires block storage %q, and muster supplies only filesystem storage", entry.Key)
	case spec.Block && location != "":
		return spec, entry.Errorf(`block storage %q cannot have a "location"`, entry.Key)
	case slices.Contains(strings.Split(location, "/"), "..") || strings.ContainsFunc(location, unicode.IsControl):
		return spec, entry.Errorf(`the location of storage %q holds ".." or a control character`, entry.Key)
	}
	return spec, nil
}

func readCount(multiple yamlfile.Node) (least, most int, err error) {
	fields, err := mappingOf(multiple)
	if err != nil || fields.at("range").IsNull() {
		return 1, 1, err
	}
	text, _ := fields.at("range").Text()
	if parts := countPattern.FindStringSubmatch(text); parts != nil {
		least, _ = strconv.Atoi(parts[1])
		most = least
		if parts[2] != "" {
			return least, -1, nil
		} else if parts[3] != "" {
			most, _ = strconv.Atoi(parts[3])
		}
	}
	if most == 0 || most < least {
		return 0, 0, fields.at("range").Errorf(`"range" must allow at least one instance, and be like 2, 0-3 or 1-`)
	}
	return least, most, nil
}

func readResource(entry yamlfile.Entry) (ResourceSpec, error) {
	if err := checkPlainName("resource", entry); err != nil {
		return ResourceSpec{}, err
	}
	fields, err := mappingOf(entry.Value)
	kind, kindErr := fields.at("type").Text()
	filename, filenameErr := fields.at("filename").Text()
	description, descriptionErr := fields.at("description").Text()
	switch err := stderrors.Join(err, kindErr, filenameErr, descriptionErr); {
	case err != nil:
		return ResourceSpec{}, err
	case kind == "oci-image":
		return ResourceSpec{}, forKubernetes(fields.at("type"), "resource "+entry.Key+" is an oci-image")
	case kind != "" && kind != "file":
		return ResourceSpec{}, entry.Errorf("resource %q has the unknown type %.32q", entry.Key, kind)
	case filename == "":
		return ResourceSpec{}, entry.Errorf(`resource %q has no "filename"`, entry.Key)
	case !isFilename(filename):
		return ResourceSpec{}, entry.Errorf("the filename of resource %q, %.120q, is not a plain name", entry.Key, filename)
	}
	return ResourceSpec{Filename: filename, Description: description}, nil
}

func isFilename(name string) bool {
	return name == path.Base(name) && !slices.Contains([]string{".", "..", "/"}, name) &&
		len(name) <= maxFilenameLength && !strings.ContainsFunc(name, unicode.IsControl)
}
