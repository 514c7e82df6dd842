package userdata

import (
	"bytes"
	stderrors "errors"
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"
	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/sshkeys"
	"github.com/muster-ha/muster/plugins"
)

// Params describes one machine's first boot.
type Params struct {
	Model config.ModelSettings
	// GroupUserData is the machine's own cloudinit-userdata, which follows the model's.
	GroupUserData string
	// Files go in plugins.AgentDir, beside the Scripts. They must be small,
	// have Content and no Source, and hold no private key.
	Files []plugins.File
	// ExtraKeys may log in, as well as the model's authorized keys.
	ExtraKeys []string
	// Download is nil for a machine whose agent is brought to it later.
	Download *Download
}

// maxFileSize keeps user data well inside what clouds accept.
const maxFileSize = 256 << 10

// CloudConfig returns the #cloud-config document for a machine.
//
// Of the model's cloudinit-userdata, packages and write_files add to muster's,
// preruncmd and postruncmd surround muster's commands, apt is merged key by
// key, and any other key replaces muster's. A group's user data is then added in the same way.
func CloudConfig(params Params) ([]byte, error) {
	model := params.Model
	custom, err := config.ParseCloudInit(model.CloudInitUserData)
	if err != nil {
		return nil, err
	}
	own, err := config.ParseCloudInit(params.GroupUserData)
	if err != nil {
		return nil, err
	}
	custom = custom.Then(own)
	files, err := agentFiles(params)
	if err != nil {
		return nil, err
	}
	commands, err := runCommands(params, custom)
	if err != nil {
		return nil, err
	}
	document := newMapping().
		// The cloud's own SSH keys, such as those kept in MAAS, go only to the default user.
		set("users", list(text("default"), user(slices.Concat(model.AuthorizedKeys, params.ExtraKeys)))).
		set("package_update", boolean(model.OSRefreshUpdate)).
		set("package_upgrade", boolean(model.OSUpgrade))
	packages := custom.Packages
	// Naming any package makes cloud-init refresh the lists, which needs an archive.
	if params.Download != nil && model.OSRefreshUpdate && !slices.Contains(packages, "curl") {
		packages = append([]string{"curl"}, packages...)
	}
	if len(packages)+len(custom.PackageSpecs) > 0 {
		items := texts(packages...)
		for _, spec := range custom.PackageSpecs {
			items.Content = append(items.Content, quoted(spec.Tree()))
		}
		document.set("packages", items)
	}
	if model.AptMirror != "" {
		mirror := newMapping().set("arches", texts("default")).set("uri", text(model.AptMirror))
		// MAAS tells cloud-init to preserve the sources that it installed.
		document.set("apt", newMapping().set("preserve_sources_list", boolean(false)).set("primary", list(mirror.Node)).Node)
	}
	written := list()
	for _, file := range slices.Concat(files, proxyFiles(model), snapProxyFiles(model.SnapProxy)) {
		written.Content = append(written.Content, file.node())
	}
	document.set("write_files", written).set("runcmd", commands)
	for _, entry := range custom.Rest {
		merge(document, entry.Key, entry.Value.Tree())
	}
	displaceVendorSnapProxy(document, model.SnapProxy)
	out := bytes.NewBufferString("#cloud-config\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := stderrors.Join(encoder.Encode(document.Node), encoder.Close()); err != nil {
		return nil, errors.Annotate(err, "writing user data")
	}
	return out.Bytes(), nil
}

// user gives Debian's images the same account as Ubuntu's. Where that is the
// default user too, cloud-init merges the two entries.
func user(keys []string) *yaml.Node {
	account := newMapping().
		set("name", text(User)).
		set("shell", text("/bin/bash")).
		set("groups", text("adm")).
		set("lock_passwd", boolean(true)).
		set("sudo", text("ALL=(ALL) NOPASSWD:ALL"))
	var distinct []string
	for _, key := range keys {
		// The mark lets the agent remove the key later.
		if key = strings.TrimSpace(key); key != "" && !slices.Contains(distinct, sshkeys.Mark(key)) {
			distinct = append(distinct, sshkeys.Mark(key))
		}
	}
	if len(distinct) > 0 {
		account.set("ssh_authorized_keys", texts(distinct...))
	}
	return account.Node
}

func agentFiles(params Params) ([]hostFile, error) {
	files := slices.Clone(params.Files)
	for _, script := range Scripts(params.Model) {
		if !slices.ContainsFunc(files, func(f plugins.File) bool { return f.Name == script.Name }) {
			files = append(files, script)
		}
	}
	if params.Download != nil {
		download, err := params.Download.files()
		if err != nil {
			return nil, err
		}
		files = append(files, download...)
	}
	var out []hostFile
	for _, file := range files {
		path, mode, err := Destination(file)
		switch {
		case err != nil:
			return nil, err
		case file.Source != "" || len(file.Content) > maxFileSize:
			return nil, errors.Errorf("%s cannot go in user data, which takes only small files given as content", file.Name)
		case bytes.Contains(file.Content, []byte("PRIVATE KEY-----")):
			return nil, errors.Errorf("%s holds a private key, which user data must not", file.Name)
		case slices.ContainsFunc(out, func(f hostFile) bool { return f.path == path }):
			return nil, errors.Errorf("%s is given twice", file.Name)
		}
		out = append(out, hostFile{path: path, mode: mode, content: string(file.Content)})
	}
	return out, nil
}

// runCommands returns runcmd, which cloud-init joins into one shell script.
func runCommands(params Params, custom config.CloudInit) (*yaml.Node, error) {
	own := "touch " + ReadyPath
	if params.Download != nil {
		own = fmt.Sprintf("sh %[1]s/%s && sh %[1]s/%[3]s || exit 1", plugins.AgentDir, downloadName, plugins.InstallScript)
	}
	before, err := customCommands(custom.PreRun)
	if err != nil {
		return nil, err
	}
	after, err := customCommands(custom.PostRun)
	if err != nil {
		return nil, err
	}
	commands := texts(append([]string{"chmod 700 " + plugins.AgentDir}, proxyCommands(params.Model)...)...)
	commands.Content = slices.Concat(commands.Content, before, []*yaml.Node{text(own)}, after)
	return commands, nil
}

func customCommands(commands []yamlfile.Node) ([]*yaml.Node, error) {
	var out []*yaml.Node
	for _, command := range commands {
		words, err := command.Texts()
		switch {
		case err != nil:
			return nil, err
		case len(words) == 0:
		case command.IsList():
			out = append(out, texts(words...))
		default:
			out = append(out, text(words[0]))
		}
	}
	return out, nil
}

// quoted makes text of every value in a tree, so that version 3.10 does not become 3.1.
func quoted(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.ScalarNode {
		return text(node.Value)
	}
	for i, child := range node.Content {
		node.Content[i] = quoted(child)
	}
	return node
}

func merge(document mapping, key string, value *yaml.Node) {
	own := document.get(key)
	switch {
	case key == "write_files":
		own.Content = append(own.Content, value.Content...)
	case key == "apt" && own != nil && own.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(value.Content, 2) {
			mapping{own}.set(pair[0].Value, pair[1])
		}
	default:
		document.set(key, value)
	}
}
