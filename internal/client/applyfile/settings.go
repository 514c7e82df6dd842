package applyfile

import (
	"cmp"
	"encoding/base64"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/declaration"
	"github.com/muster-ha/muster/internal/core/domain"
)

// This file reads an application's charm and settings.

// DigestPrefix marks a resource, in an exported bundle, as a file that the controllers hold.
const DigestPrefix = "sha256:"

// merged returns one of an application's mappings, with each overlay's keys over the earlier
// ones. An overlay's empty value takes a key away.
func (r *reader) merged(name, key string) (fields, error) {
	merged := fields{}
	for i, layer := range r.history[name] {
		entries, _ := layer.Value.Map()
		at := slices.IndexFunc(entries, func(e yamlfile.Entry) bool { return e.Key == key })
		if at < 0 {
			continue
		}
		values, err := entries[at].Value.Map()
		if err != nil {
			return nil, err
		}
		for _, value := range values {
			if merged[value.Key] = value.Value; i > 0 && value.Value.IsNull() && key != "exposed-endpoints" {
				delete(merged, value.Key)
			}
		}
	}
	return merged, nil
}

// each visits one of an application's mappings in order.
func (r *reader) each(name domain.ApplicationName, key string, visit func(key string, value yamlfile.Node) error) error {
	values, err := r.merged(string(name), key)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := visit(key, values[key]); err != nil {
			return err
		}
	}
	return err
}

// beside resolves a path against the file that names it.
func beside(node yamlfile.Node, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(node.File()), path)
}

func (r *reader) charm(name string) (choice declaration.CharmChoice, path string, err error) {
	given := r.applications[name]
	node := given["charm"]
	text, textErr := node.Text()
	channel, channelErr := given["channel"].Text()
	digest, digestErr := given["sha256"].Text()
	if err := cmp.Or(textErr, channelErr, digestErr); err != nil {
		return choice, "", err
	}
	text, isLocal := strings.CutPrefix(strings.TrimSpace(text), "local:")
	switch {
	case strings.HasPrefix(text, "cs:"):
		return choice, "", node.Errorf("the charm of %s is from the charm store, which has closed; give its name on Charmhub, or a path, here or in an overlay", name)
	case isLocal && digest != "":
		if choice.SHA256, err = domain.ParseDigest(digest); err != nil {
			err = given["sha256"].Errorf("%w", err)
		}
		return choice, "", err
	case isLocal, strings.HasPrefix(text, "."), filepath.IsAbs(text), strings.HasSuffix(text, ".charm"):
		if channel != "" || !given["revision"].IsNull() {
			r.ignore("the channel and revision of the local charms of", name)
		}
		return choice, beside(node, text), nil
	}
	choice = declaration.CharmChoice{Name: strings.TrimPrefix(text, "ch:"), Channel: channel}
	if _, err := domain.ParseApplicationName(choice.Name); err != nil {
		return choice, "", node.Errorf(`the charm of %s is neither a name on Charmhub nor a path that starts with ./ or /; a revision goes under "revision"`, name)
	}
	if !given["revision"].IsNull() {
		revision, err := given["revision"].Int()
		if err != nil || revision < -1 || revision >= 1<<31 {
			return choice, "", given["revision"].Errorf("a revision is a whole number, such as 12")
		}
		// Juju writes -1 for the latest.
		if revision >= 0 {
			choice.Revision = &revision
		}
	}
	return choice, "", nil
}

func (r *reader) resources(name string) (map[string]declaration.ResourceChoice, map[string]string, error) {
	choices, paths := map[string]declaration.ResourceChoice{}, map[string]string{}
	return choices, paths, r.each(domain.ApplicationName(name), "resources", func(key string, node yamlfile.Node) error {
		text, err := node.Text()
		revision, notNumber := strconv.ParseUint(text, 10, 31)
		switch held, isHeld := strings.CutPrefix(text, DigestPrefix); {
		case err != nil, text == "", text == "-1":
			return err
		case notNumber == nil:
			choices[key] = declaration.ResourceChoice{Revision: int(revision)}
		case isHeld:
			digest, err := domain.ParseDigest(held)
			if err != nil {
				return node.Errorf("%w", err)
			}
			choices[key] = declaration.ResourceChoice{SHA256: digest}
		default:
			paths[key] = beside(node, text)
		}
		return nil
	})
}

// included returns a value, or the content of the file that it names.
func included(key string, node yamlfile.Node) (string, error) {
	if node.IsMap() || node.IsList() {
		return "", node.Errorf("%.64q must be a single value; for text of several lines, write | after the colon", key)
	}
	text, err := node.Text()
	scheme, path, named := strings.Cut(text, "://")
	if !named || scheme != "include-file" && scheme != "include-base64" {
		return text, err
	}
	file, err := os.Open(beside(node, path))
	if err != nil {
		return "", node.Errorf("%.64q includes a file that cannot be read: %w", key, err)
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, domain.MaxConfig+1))
	switch {
	case err != nil:
		return "", node.Errorf("%.64q includes a file that cannot be read: %w", key, err)
	case len(content) > domain.MaxConfig:
		return "", node.Errorf("%s is larger than the %d bytes that an application's options may take; give it to the charm as a resource", file.Name(), domain.MaxConfig)
	case scheme == "include-base64":
		return base64.StdEncoding.EncodeToString(content), nil
	case !utf8.Valid(content):
		return "", node.Errorf("%s is not UTF-8 text; save it as that, or use include-base64://", file.Name())
	}
	return string(content), nil
}

func (r *reader) readOptions(a *declaration.Application) error {
	a.Options = charm.Config{}
	return r.each(a.Name, "options", func(key string, node yamlfile.Node) (err error) {
		switch trust, notBool := node.Bool(); {
		case node.IsNull():
			a.Reset = append(a.Reset, key)
		case key == "trust" && notBool == nil:
			// Juju keeps trust among the options, and older bundles ask for it there.
			a.Trust = a.Trust || trust
		default:
			a.Options[key], err = included(key, node)
		}
		return err
	})
}

func (r *reader) readAnnotations(a *declaration.Application) error {
	a.Annotations = map[string]string{}
	return r.each(a.Name, "annotations", func(key string, node yamlfile.Node) (err error) {
		a.Annotations[key], err = included(key, node)
		return err
	})
}

func (r *reader) readBindings(a *declaration.Application) error {
	a.Bindings = domain.Bindings{}
	return r.each(a.Name, "bindings", func(key string, node yamlfile.Node) (err error) {
		a.Bindings[key], err = node.Text()
		return err
	})
}

func (r *reader) readStorage(a *declaration.Application) error {
	a.Storage = map[string]int{}
	return r.each(a.Name, "storage", func(key string, node yamlfile.Node) error {
		text, err := node.Text()
		if err != nil {
			return err
		}
		count, unused, ok := charm.ParseStorageDirective(text)
		if !ok {
			return node.Errorf("storage is written pool,count,size with each part at most once, such as 2 or 10G")
		}
		if a.Storage[key] = count; len(unused) > 0 {
			r.ignore("the pools and sizes of storage, which is a folder on the unit's machine", string(a.Name)+"."+key)
		}
		return nil
	})
}

// readExposure takes "expose" to mean every endpoint only if none is named, so that it cannot widen what an overlay narrows.
func (r *reader) readExposure(a *declaration.Application) error {
	a.Exposed = map[string]domain.ExposedTo{}
	all, err := r.applications[string(a.Name)]["expose"].Bool()
	err = cmp.Or(err, r.each(a.Name, "exposed-endpoints", func(key string, node yamlfile.Node) error {
		given, err := node.Fields("expose-to-spaces", "expose-to-cidrs")
		spaces, spacesErr := given["expose-to-spaces"].Texts()
		cidrs, cidrsErr := given["expose-to-cidrs"].Texts()
		a.Exposed[key] = domain.ExposedTo{Spaces: spaces, CIDRs: cidrs}
		return cmp.Or(err, spacesErr, cidrsErr)
	}))
	if all && len(a.Exposed) == 0 {
		a.Exposed[""] = domain.ExposedTo{}
	}
	return err
}
