package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

func programs(release string, arches ...string) (binaries []domain.Binary) {
	for _, arch := range arches {
		for _, name := range []domain.BinaryName{domain.AgentBinary, domain.PluginBinary("x"), domain.PluginBinary("unused")} {
			binaries = append(binaries, domain.Binary{Name: name, Arch: arch, SHA256: domain.Digest(release)})
		}
	}
	return binaries
}

func orderOf(release string, arches ...string) OrderUpgrade {
	return OrderUpgrade{Version: release, Format: Format, Binaries: programs(release, arches...)}
}

func (f *fixture) runs(claim plugins.Claim, release string) {
	f.Helper()
	must(f, ReportStarted{Claim: claim, Agent: domain.Agent{Version: release}})
}

func (f *fixture) finish() FinishUpgrade {
	return FinishUpgrade{Round: read(f, Reader.Cluster).Upgrade.Round}
}

func (f *fixture) upgradeTo(release string, arches ...string) UpgradePlan {
	f.Helper()
	plan := must(f, orderOf(release, arches...))
	f.runs("claim-0", release)
	must(f, f.finish())
	return plan
}

func (f *fixture) wantBinaries(want string) {
	f.Helper()
	var got []string
	for _, binary := range read(f, Reader.Binaries) {
		got = append(got, fmt.Sprintf("%s/%s=%s", strings.TrimPrefix(string(binary.Name), "muster-provider-"), binary.Arch, binary.SHA256))
	}
	if strings.Join(got, " ") != want {
		f.Fatalf("the binaries are\n%s\nwant\n%s", strings.Join(got, " "), want)
	}
}

// atRelease returns a cluster that runs 1.0.0, with the plugins x and theirs.
func atRelease(t *testing.T) *fixture {
	f := newFixture(t)
	if _, err := f.writer.Exec(`UPDATE singleton SET record = json_set(record, '$.version', '0.1.0') WHERE name = ?`, clusterRecord); err != nil {
		t.Fatal(err)
	}
	must(f, AddPlugin{Type: "x", Arch: "amd64"})
	must(f, AddPlugin{Type: "theirs", Arch: "amd64", SHA256: "own"})
	f.upgradeTo("1.0.0", "amd64")
	must(f, PruneBinaries{})
	return f
}

func TestEachFormatHasItsSchema(t *testing.T) {
	scripts, err := migrations()
	if err != nil || len(scripts) != Format {
		t.Fatalf("there are %d schemas (%v), and the format stamp says %d", len(scripts), err, Format)
	}
	if empty, founded := read(emptyFixture(t), Reader.Format), read(newFixture(t), Reader.Format); empty != 1 || founded != Format {
		t.Errorf("an empty store is at format %d, and a new cluster at %d", empty, founded)
	}
}

func TestAnUpgradeFinishesOnlyWithEveryMember(t *testing.T) {
	f := atRelease(t)
	must(f, EnableHA{Count: 3})
	one := f.acquire("1", "node-1")
	f.runs(one, "1.0.0")
	must(f, orderOf("2.0.0", "amd64"))
	f.runs("claim-0", "2.0.0")
	// It enlists between the leader's decision and its command.
	must(f, Enlist{Claim: one, Member: "m1"})
	refused(f, f.finish(), "machine 1 does not run 2.0.0")
	f.runs(one, "2.0.0")
	f.configure(domain.Member{ID: "m0", Voter: true}, domain.Member{ID: "stray"})
	refused(f, f.finish(), "member stray")
	f.configure(domain.Member{ID: "m0", Voter: true})
	refused(f, FinishUpgrade{Round: f.finish().Round - 1}, "not about to finish")
	must(f, f.finish())

	two := f.acquire("2", "node-2")
	f.runs(two, "1.0.0")
	refused(f, Enlist{Claim: two, Member: "m2"}, "must be upgraded to 2.0.0")
	setting := read(f, func(r Reader) (ModelContext, error) { return r.ModelContext(fixtureModel) })
	if rollout, due := setting.Cluster.UpgradeDue(setting.Model, f.machine("2")); !due || rollout.Version != "2.0.0" {
		t.Fatalf("the machine that cannot join is told %+v, %t", rollout, due)
	}
	f.runs(two, "2.0.0")
	must(f, Enlist{Claim: two, Member: "m2"})
}

func TestAReplicaThatLacksTheFormatStopsAtTheCommandThatRaisesIt(t *testing.T) {
	f := atRelease(t)
	order := orderOf("2.0.0", "amd64")
	order.Format++
	must(f, order)
	f.runs("claim-0", "2.0.0")
	_, err := Do(t.Context(), f, f.finish())
	if err == nil || domain.IsRefusal(err) || read(f, Reader.Cluster).Version != "1.0.0" {
		t.Fatalf("got %v", err)
	}
}

func TestAnOrderThatCannotWorkIsRefused(t *testing.T) {
	f := atRelease(t)
	older, rebuilt := orderOf("0.9.0", "amd64"), orderOf("other", "amd64")
	older.Format, rebuilt.Version = Format-1, "1.0.0"
	refused(f, older, "cannot go back to 0.9.0")
	refused(f, rebuilt, "another build of 1.0.0")
	refused(f, orderOf("2.0.0", "arm64"), "architecture amd64")
	refused(f, OrderUpgrade{Version: "2.0.0"}, "give its archive")
	f.wantBinaries("theirs/amd64=own x/amd64=1.0.0 musterd/amd64=1.0.0")
}

func TestBinariesLastAsLongAsSomethingRefersToThem(t *testing.T) {
	f := atRelease(t)
	must(f, AddModel{UUID: "prod", Name: "prod"})
	agentFor := func(model domain.ModelUUID, arch string) domain.Digest {
		setting := read(f, func(r Reader) (ModelContext, error) { return r.ModelContext(model) })
		return read(f, func(r Reader) (domain.Binary, error) { return r.AgentFor(setting.Cluster, setting.Model, arch) }).SHA256
	}
	must(f, orderOf("1.5.0", "amd64"))
	if plan := f.upgradeTo("2.0.0", "amd64", "arm64"); plan.Superseded != "1.5.0" || len(plan.AddedArches) != 1 {
		t.Errorf("the plan is %+v", plan)
	}
	must(f, PruneBinaries{})
	f.wantBinaries("theirs/amd64=own x/amd64=2.0.0 x/arm64=2.0.0 musterd/amd64=2.0.0 musterd/arm64=2.0.0 musterd@1.0.0/amd64=1.0.0")
	if got := fmt.Sprint(agentFor(fixtureModel, "amd64"), " ", agentFor("prod", "amd64"), " ", agentFor("prod", "arm64")); got != "2.0.0 1.0.0 2.0.0" {
		t.Errorf("new machines get %s", got)
	}

	must(f, addOne)
	booting := f.acquire("1", "node-1")
	must(f, OrderModelUpgrade{Model: "prod"})
	if unneeded := read(f, Reader.UnneededBinaries); len(unneeded) > 0 {
		t.Errorf("%v would go while a machine may be fetching it", unneeded)
	}
	f.runs(booting, "2.0.0")
	if plan := f.upgradeTo("3.0.0", "amd64"); len(plan.DroppedArches) != 1 {
		t.Errorf("the plan is %+v", plan)
	}
	must(f, OrderModelUpgrade{Model: "prod"})
	must(f, PruneBinaries{})
	f.wantBinaries("theirs/amd64=own x/amd64=3.0.0 musterd/amd64=3.0.0")
}
