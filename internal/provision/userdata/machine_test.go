package userdata_test

import (
	"context"
	"encoding/base64"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/internal/provision/userdata"
	"github.com/muster-ha/muster/plugins"
)

type document struct {
	Users      []any
	Snap       map[string]any
	Update     bool `yaml:"package_update"`
	Upgrade    bool `yaml:"package_upgrade"`
	Packages   []string
	Apt        map[string]any
	WriteFiles []struct{ Path, Permissions, Encoding, Content string } `yaml:"write_files"`
	Runcmd     []any
}

func render(t *testing.T, params userdata.Params) (document, string) {
	t.Helper()
	data, err := userdata.CloudConfig(params)
	check(t, err)
	if !strings.HasPrefix(string(data), "#cloud-config\n") {
		t.Fatalf("no header in %s", data)
	}
	var doc document
	check(t, yaml.Unmarshal(data, &doc))
	return doc, string(data)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine is a folder that stands for a host's root. Its systemctl, curl, snap
// and sleep add their arguments to /calls, and do nothing unless given a script.
type machine struct {
	t    *testing.T
	root string
}

// boot writes a document's files, as cloud-init does before it runs commands.
func boot(t *testing.T, doc document) machine {
	t.Helper()
	m := machine{t: t, root: t.TempDir()}
	for _, name := range []string{"systemctl", "curl", "sleep", "snap"} {
		m.tool(name, "")
	}
	for _, file := range doc.WriteFiles {
		content := m.relocate(file.Content)
		if file.Encoding == "b64" {
			decoded, err := base64.StdEncoding.DecodeString(file.Content)
			check(t, err)
			content = string(decoded)
		}
		mode, err := strconv.ParseUint(file.Permissions, 8, 32)
		check(t, err)
		m.write(file.Path, content, fs.FileMode(mode))
	}
	return m
}

func (m machine) relocate(text string) string {
	return strings.NewReplacer(plugins.AgentDir, m.root+plugins.AgentDir, "/var/lib/juju", m.root+"/var/lib/juju", "/etc/", m.root+"/etc/").Replace(text)
}

func (m machine) write(path, content string, mode fs.FileMode) {
	m.t.Helper()
	check(m.t, os.MkdirAll(filepath.Dir(m.root+path), 0o755))
	check(m.t, os.WriteFile(m.root+path, []byte(content), mode))
	check(m.t, os.Chmod(m.root+path, mode))
}

func (m machine) tool(name, script string) {
	m.write("/bin/"+name, "#!/bin/sh\nprintf '%s\\n' \""+name+" $*\" >> calls\n"+script, 0o700)
}

func (m machine) read(path string) string {
	m.t.Helper()
	data, err := os.ReadFile(m.root + path)
	check(m.t, err)
	return strings.ReplaceAll(string(data), m.root, "")
}

// mode is zero for a file that does not exist.
func (m machine) mode(path string) fs.FileMode {
	info, err := os.Stat(m.root + path)
	if err != nil {
		return 0
	}
	return info.Mode().Perm()
}

func (m machine) try(commands ...any) (string, error) {
	var script strings.Builder
	for _, command := range commands {
		if words, ok := command.([]any); ok {
			for _, word := range words {
				script.WriteString(userdata.Quote(word.(string)) + " ")
			}
		} else {
			script.WriteString(command.(string))
		}
		script.WriteString("\n")
	}
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", m.relocate(script.String()))
	shell.Dir, shell.Env, shell.WaitDelay = m.root, []string{"PATH=" + m.root + "/bin:" + os.Getenv("PATH")}, time.Second
	output, err := shell.CombinedOutput()
	return string(output), err
}

func (m machine) run(commands ...any) string {
	m.t.Helper()
	output, err := m.try(commands...)
	if err != nil {
		m.t.Fatalf("%v: %s", err, output)
	}
	return output
}
