package charm

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/yamlfile"
)

// The files at the top of a charm that its definition is read from. Only the first is required.
const (
	MetadataFile = "metadata.yaml"
	ConfigFile   = "config.yaml"
	ManifestFile = "manifest.yaml"
	ProfileFile  = "lxd-profile.yaml"
	RevisionFile = "revision"
	VersionFile  = "version"
)

// DefinitionFiles returns the names of the files that Parse reads.
func DefinitionFiles() []string {
	return []string{MetadataFile, ConfigFile, ActionsFile, ManifestFile, ProfileFile, RevisionFile, VersionFile}
}

const (
	// MaxFileSize bounds each of those files, in bytes.
	MaxFileSize = 1 << 20
	// maxStoredSize bounds a definition's JSON, which goes into raft's log.
	maxStoredSize = 512 << 10
	// maxVersionLength is in characters. A longer version is cut.
	maxVersionLength = 255
)

// Parse reads a charm's definition from its files, by name. It refuses a charm that
// muster cannot run. Like Juju, it ignores unknown keys, and takes a repeated key's last value.
func Parse(files map[string][]byte) (Definition, error) {
	for _, name := range DefinitionFiles() {
		if len(files[name]) > MaxFileSize {
			return Definition{}, errors.Errorf("%s is larger than %d MiB", name, MaxFileSize>>20)
		}
	}
	var d Definition
	for _, file := range []struct {
		name string
		read func(mapping) error
	}{{MetadataFile, d.readMetadata}, {ManifestFile, d.readManifest}, {ConfigFile, d.readConfig}, {ActionsFile, d.readActions}, {ProfileFile, d.readProfile}} {
		document, err := yamlfile.ParseLastKeyWins(file.name, files[file.name])
		if err != nil {
			return Definition{}, err
		}
		top, err := mappingOf(document)
		if err == nil {
			err = file.read(top)
		}
		if err != nil {
			return Definition{}, err
		}
	}
	if err := d.readRevision(files[RevisionFile]); err != nil {
		return Definition{}, err
	}
	d.Version = versionOf(files[VersionFile])
	if stored, err := json.Marshal(d); err != nil || len(stored) > maxStoredSize {
		return Definition{}, errors.Errorf("the charm's metadata, options and actions come to more than %d KiB; shorten their descriptions and defaults", maxStoredSize>>10)
	}
	return d, nil
}

func (d *Definition) readRevision(data []byte) error {
	words := strings.Fields(strings.TrimPrefix(string(data), "\ufeff"))
	if len(words) == 0 {
		return nil
	}
	number, err := strconv.ParseInt(words[0], 10, 32)
	if err != nil {
		return errors.Errorf("the file %q must hold a whole number, not %.32q", RevisionFile, words[0])
	}
	// Juju writes -1 for a charm that has no revision.
	d.Revision = max(int(number), 0)
	return nil
}

func versionOf(data []byte) string {
	line, _, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), "\n")
	runes := []rune(strings.TrimSpace(line))
	return string(runes[:min(len(runes), maxVersionLength)])
}

// mapping is a YAML mapping whose unknown keys are ignored. A missing key reads as null.
type mapping struct {
	yamlfile.Node
	values map[string]yamlfile.Node
}

func mappingOf(node yamlfile.Node) (mapping, error) {
	entries, err := node.Map()
	m := mapping{Node: node, values: make(map[string]yamlfile.Node, len(entries))}
	for _, entry := range entries {
		m.values[entry.Key] = entry.Value
	}
	return m, err
}

func (m mapping) at(key string) yamlfile.Node { return m.values[key] }

// readEach reads every value of a mapping. The result is nil if there are none.
func readEach[T any](node yamlfile.Node, read func(yamlfile.Entry) (T, error)) (map[string]T, error) {
	entries, err := node.Map()
	if len(entries) == 0 {
		return nil, err
	}
	all := make(map[string]T, len(entries))
	for _, entry := range entries {
		if all[entry.Key], err = read(entry); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// parseTruth takes YAML 1.1's spellings, which are Juju's, and Go's.
func parseTruth(text string) (truth, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "y", "t", "1":
		return true, true
	case "false", "no", "off", "n", "f", "0":
		return false, true
	}
	return false, false
}

// flag reads a key that is false unless it is set.
func (m mapping) flag(key string) (bool, error) {
	text, err := m.at(key).Text()
	truth, ok := parseTruth(text)
	if err == nil && !ok && text != "" {
		err = m.at(key).Errorf("%q must be true or false", key)
	}
	return truth, err
}
