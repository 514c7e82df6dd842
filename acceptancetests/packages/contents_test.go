package packages

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

var (
	programs = []string{"muster", "muster-provider-local", "muster-provider-lxd", "muster-provider-maas", "muster-provider-manual", "musterd"}
	machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
)

func foreignArch() string {
	return map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
}

// shell runs bash in a folder, and returns its standard output.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "bash", append([]string{"-e", "-o", "pipefail", "-c", script, "bash"}, args...)...)
	// The make that runs the tests must not pass its arguments to the one under test.
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "MAKEFLAGS=", "MAKELEVEL=", "LC_ALL=C"), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v\n%s%s", script, err, stdout, &stderr)
	}
	return string(stdout)
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.2000s", part, text)
		}
	}
}

// unpack checks one architecture's packages, and returns the prefix of each
// once it is unpacked in a folder.
func unpack(t *testing.T, dist, arch, into string) (archive, deb string) {
	t.Helper()
	version := strings.TrimSpace(shell(t, dist, `"$1" --version | sed 's/.* //'`, harness.Binary(t, "musterd")))
	name, debVersion := "muster-"+version+"-linux-"+arch, strings.Replace(version, "-", "~", 1)
	archiveFile, debFile := name+".tar.gz", "muster_"+debVersion+"_"+arch+".deb"
	wantIn(t, shell(t, dist, "sha256sum --check SHA256SUMS"), archiveFile+": OK", debFile+": OK")
	wantIn(t, shell(t, dist, `dpkg-deb --field "$1"`, debFile), "Package: muster\n", "Version: "+debVersion+"\n", "Architecture: "+arch+"\n")
	shell(t, dist, `tar -xf "$1" -C "$3" && dpkg-deb --raw-extract "$2" "$3/deb"`, archiveFile, debFile, into)
	archive, deb = filepath.Join(into, name), filepath.Join(into, "deb", "usr")

	shell(t, archive, `sha256sum --check --quiet SHA256SUMS && diff <(cut -c 67- SHA256SUMS) <(find bin share ! -type d | sort)`)
	shell(t, filepath.Dir(deb), `md5sum --check --quiet DEBIAN/md5sums && diff -r "$1/bin" usr/lib/muster`, archive)
	if got := strings.Fields(shell(t, archive, "ls bin")); !slices.Equal(got, programs) {
		t.Errorf("the archive's programs are %v", got)
	}
	notices := shell(t, archive, "cat share/doc/muster/THIRD-PARTY-NOTICES")
	wantIn(t, notices, "\nSQLite 3.", "disclaims copyright", "\nThe Go runtime", "C Library", "Mozilla Public License", "GNU GENERAL PUBLIC LICENSE")
	if strings.Contains(notices, "pgregory.net/rapid") {
		t.Error("the notices name a module that only tests use")
	}
	for _, program := range programs {
		checkProgram(t, filepath.Join(archive, "bin", program), arch, notices)
	}
	checkHookTool(t, filepath.Join(archive, "bin", "musterd"), arch)
	checkShare(t, archive)
	checkShare(t, deb)
	wantIn(t, shell(t, deb, "cat share/doc/muster/copyright"), "/usr/share/common-licenses/Apache-2.0", notices)
	return archive, deb
}

func checkProgram(t *testing.T, path, arch, notices string) {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	if file.Machine != machines[arch] || slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Errorf("%s is not a static program for %s", path, arch)
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, module := range info.Deps {
		wantIn(t, notices, "\n"+module.Path+" "+module.Version+"\n")
	}
}

// checkHookTool wants musterd to hold one other program: that of the hook tools, for its own architecture.
func checkHookTool(t *testing.T, musterd, arch string) {
	t.Helper()
	content, err := os.ReadFile(musterd)
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for start := 1; start < len(content); start++ {
		if !bytes.HasPrefix(content[start:], []byte(elf.ELFMAG)) {
			continue
		}
		inner := bytes.NewReader(content[start:])
		file, notELF := elf.NewFile(inner)
		if info, notGo := buildinfo.Read(inner); notELF == nil && notGo == nil {
			found = append(found, filepath.Base(info.Path)+" "+file.Machine.String())
			if len(info.Deps) > 0 {
				t.Errorf("%s links %s; every hook tool would take longer to start", info.Path, info.Deps[0].Path)
			}
		}
	}
	if want := []string{"muster-hook-tool " + machines[arch].String()}; !slices.Equal(found, want) {
		t.Errorf("musterd holds %q; want %q", found, want)
	}
}

func checkShare(t *testing.T, prefix string) {
	t.Helper()
	shell(t, "../..", `diff -rq docs "$1/docs" -x reference -x .gitignore && diff <(ls docs/reference) <(ls "$1/docs/reference") && cmp LICENSE "$1/LICENSE"`,
		filepath.Join(prefix, "share/doc/muster"))
	wantIn(t, shell(t, filepath.Join(prefix, "share"), `
		test -z "$(find . ! -type l \( -perm /022 -o ! -perm -044 \))"
		source bash-completion/completions/muster && complete -p muster
		head -qn 1 zsh/*/_muster fish/vendor_completions.d/muster.fish
		zcat man/man1/muster.1.gz man/man1/muster-enable-ha.1.gz man/man8/musterd-recover.8.gz
		test -f doc/muster/agent/api/proto/muster/v1/machine.proto -a -f doc/muster/docs/example-provider/cloud.go
		cat doc/muster/docs/{alerts.yaml,reference/config.md}`),
		"__start_muster muster", "#compdef muster", "# fish completion for muster",
		`muster\-enable\-ha(1)`, ".TH MUSTER-ENABLE-HA 1", `\-\-constraints`, ".TH MUSTERD-RECOVER 8",
		"alert: MusterNoLeader", "| `ha-replace-after` |", "| `maas-pool` |")
}
