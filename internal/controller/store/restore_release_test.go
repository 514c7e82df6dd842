package store

import (
	"testing"

	"github.com/muster-ha/muster/internal/core/domain"
)

func restoreAs(release domain.Release) StartGeneration {
	return StartGeneration{Generation: 2, Member: "fresh", Restoration: &Restoration{
		Attempt: domain.Attempt{Claim: "restored", Instance: nodeNamed("new")}, Release: &release,
	}}
}

func TestARestoreEndsAtTheReleaseThatItIsGiven(t *testing.T) {
	f := atRelease(t)
	must(f, AddModel{UUID: "prod", Name: "prod"})
	// The backup catches an upgrade to another release, with a controller away for its turn.
	must(f, orderOf("1.5.0", "amd64"))
	must(f, AdvanceUpgrade{Round: f.finish().Round, Progress: domain.UpgradeProgress{Turn: "0"}})

	refused(f, restoreAs(domain.Release{Version: "2.0.0", Format: Format - 1}), "cannot take over")
	must(f, restoreAs(domain.Release{Version: "2.0.0", Format: Format, Binaries: programs("2.0.0", "amd64")[:2]}))
	cluster := read(f, Reader.Cluster)
	if cluster.Version != "2.0.0" || cluster.Generation != 2 || cluster.Upgrade.Version != "" || cluster.Upgrade.Turn != "" {
		t.Errorf("the cluster is %+v", cluster)
	}
	prod := read(f, func(r Reader) (domain.Model, error) { return r.FindModel("prod") })
	if at := cluster.RolloutOf(prod).Version; at != "1.0.0" {
		t.Errorf("the other model is at %s; want it left at 1.0.0", at)
	}
	must(f, ReportStarted{Claim: "restored"})
	must(f, PruneBinaries{})
	f.wantBinaries("theirs/amd64=own x/amd64=2.0.0 musterd/amd64=2.0.0 musterd@1.0.0/amd64=1.0.0")
}
