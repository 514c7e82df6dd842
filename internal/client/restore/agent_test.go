package restore

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/release"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/recovery/backup"
)

// binariesOf reads a list such as "musterd/amd64 muster-provider-maas/amd64".
func binariesOf(number, list string) (binaries []domain.Binary) {
	for item := range strings.FieldsSeq(list) {
		name, arch, _ := strings.Cut(item, "/")
		binaries = append(binaries, domain.Binary{Name: domain.BinaryName(name), Arch: arch, SHA256: domain.Digest(number)})
	}
	return binaries
}

func TestTheNewerAgentRunsUnlessAnotherIsNamed(t *testing.T) {
	const (
		client = "2.0.0"
		own    = "musterd/amd64=1.0.0 muster-provider-maas/amd64=1.0.0 muster-provider-theirs/amd64=1.0.0"
		newer  = "musterd/amd64=2.0.0 muster-provider-maas/amd64=2.0.0 musterd@1.0.0/amd64=1.0.0 muster-provider-theirs/amd64=1.0.0"
	)
	saved := backup.Manifest{
		Cluster:  domain.Cluster{Version: "1.0.0"},
		Binaries: binariesOf("1.0.0", "musterd/amd64 muster-provider-maas/amd64 muster-provider-theirs/amd64"),
	}
	built := func(number, list string) *release.Release {
		return &release.Release{Build: version.Build{Number: number}, Binaries: binariesOf(number, list)}
	}
	installed := built(client, "musterd/amd64 muster-provider-maas/amd64 muster-provider-unused/amd64 musterd/s390x")
	for name, test := range map[string]struct {
		wanted, client string
		available      *release.Release
		want           string
	}{
		"a newer client":                      {"", client, installed, newer},
		"the newer release, by name":          {client, client, installed, newer},
		"the way back":                        {"1.0.0", client, installed, own},
		"the way back, with no agent at hand": {"1.0.0", client, built("", ""), own},
		"the same release":                    {"", "1.0.0", built("1.0.0", "musterd/amd64"), own},
		"an older client":                     {"", "0.9.0", built("", ""), own},
		"a newer client with no agent":        {"", client, built("", ""), "no agent of 2.0.0 for amd64"},
		"an agent for another architecture":   {"", client, built(client, "musterd/arm64"), "--agent-version 1.0.0"},
		"a release that is not at hand":       {"3.0.0", client, installed, "for 3.0.0, give its archive"},
		"a release before the backup's":       {"0.9.0", "0.9.0", built("0.9.0", "musterd/amd64"), "cannot be restored as 0.9.0"},
	} {
		t.Run(name, func(t *testing.T) {
			upgrade, err := chooseRelease(saved, test.wanted, test.client, test.available)
			if err != nil {
				if !strings.Contains(err.Error(), test.want) {
					t.Errorf("got %v; want %s", err, test.want)
				}
				return
			}
			r := Restore{Request: Request{Backup: backup.Unpacked{Manifest: saved}}, Upgrade: upgrade, available: test.available}
			binaries, _ := r.programs()
			var got []string
			for _, b := range binaries {
				got = append(got, fmt.Sprintf("%s/%s=%s", b.Name, b.Arch, b.SHA256))
			}
			if strings.Join(got, " ") != test.want {
				t.Errorf("got %s; want %s", got, test.want)
			}
		})
	}
}
