package maas

import (
	"crypto/ed25519"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

type userData struct {
	Apt      struct{ Primary []struct{ URI string } }
	Packages []string
	Files    []struct{ Content, Encoding string } `yaml:"write_files"`
}

func (sim *simulator) userDataOf(t *testing.T, hostname string) (data userData) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(sim.node(t, hostname).UserData), &data))
	return data
}

// files returns the text of every file that the user data writes.
func (d userData) files() string {
	var all strings.Builder
	for _, file := range d.Files {
		if decoded, err := base64.StdEncoding.DecodeString(file.Content); file.Encoding != "" && err == nil {
			file.Content = string(decoded)
		}
		all.WriteString(file.Content)
	}
	return all.String()
}

func checkSettingsArriveAsText(t *testing.T, s *site) {
	// If a shell ever reads these as code, it leaves a file called "ran".
	const (
		awkward = "it's \"$(touch ran)\" `touch ran` %s \\n $HOME; touch ran # é: {a: [b]}"
		lines   = awkward + "\nUNIT\nEOF\n---\nruncmd: [touch ran]\n"
	)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("%s %s went through the proxy", r.Method, r.Host)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer proxy.Close()
	proxyURL := strings.Replace(proxy.URL, "://", "://me:a;pwd&(b)*@", 1)
	mirror := proxy.URL + "/ubuntu;pwd&{a}"
	says(t, s.MustFail(t, "model-config", "apt-mirror="+mirror+"$(pwd)").Stderr, "must be percent-encoded")
	public, _, err := ed25519.GenerateKey(nil)
	must(t, err)
	sshKey, err := ssh.NewPublicKey(public)
	must(t, err)
	authorized := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(sshKey))) + " " + awkward

	custom, err := yaml.Marshal(map[string]any{
		"packages":    []string{"jq"},
		"write_files": []map[string]string{{"path": "/etc/motd", "content": lines}},
		"preruncmd":   [][]string{{"sh", "-c", `printf %s "$1" > before`, "sh", lines}},
		"postruncmd":  []string{`printf %s "$http_proxy" > after.new && mv after.new after`},
	})
	must(t, err)
	config, err := yaml.Marshal(map[string]string{
		"http-proxy": proxyURL, "https-proxy": proxyURL, "apt-mirror": mirror,
		"authorized-keys": authorized, "cloudinit-userdata": string(custom),
	})
	must(t, err)
	s.MustRun(t, "model-config", "--file", s.file(t, "config.yaml", string(config)))
	s.addMachine(t, "node-b.maas", "--wait")

	root := s.sim.NodeRoot("node-b")
	home := filepath.Join(root, "home", "ubuntu")
	harness.Eventually(t, "the last command to run", func() error {
		_, err := os.Stat(filepath.Join(home, "after"))
		return err
	})
	equal(t, "the proxy in a command's environment", read(t, filepath.Join(home, "after")), proxyURL)
	equal(t, "a command's argument", read(t, filepath.Join(home, "before")), lines)
	equal(t, "a written file", read(t, filepath.Join(root, "etc", "motd")), lines)
	says(t, read(t, filepath.Join(home, ".ssh", "authorized_keys")), authorized+" muster:managed\n")
	says(t, read(t, filepath.Join(root, "etc", "apt", "apt.conf.d", "95muster-proxy")), proxy.Listener.Addr().String())
	data := s.sim.userDataOf(t, "node-b")
	equal(t, "mirror", data.Apt.Primary[0].URI, mirror)
	wantSet(t, "packages", data.Packages, "curl", "jq")
	equal(t, "user data holds a private key", strings.Contains(data.files(), "PRIVATE KEY"), false)
	if _, err := os.Stat(filepath.Join(home, "ran")); err == nil {
		t.Error("a setting's text was run as a command")
	}
}
