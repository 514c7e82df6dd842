package plugins_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
)

var _ interface {
	plugins.Provider
	plugins.CandidateLister
	plugins.ZoneLister
	plugins.SpaceLister
	plugins.Installer
	plugins.Adopter
	plugins.Inspector
	plugins.Eraser
	plugins.PartialLister
	plugins.CredentialExchanger
	plugins.PowerSwitcher
	plugins.ReinstallChecker
} = (*plugins.Client)(nil)

func fullReply[T any](got T, err error) error {
	return errors.Join(err, expectFull(got))
}

func TestEveryFieldCrossesTheWire(t *testing.T) {
	c, ctx := launch(t, plugins.LaunchConfig{Path: selfAs(t, "muster-provider-mirror")}), t.Context()
	for call, err := range map[string]error{
		"Abilities":  expectFull(c.Abilities()),
		"Configure":  fullReply(c.Configure(ctx, full[plugins.Cloud]())),
		"Acquire":    fullReply(c.Acquire(ctx, fullAcquisition())),
		"Lookup":     fullReply(c.Lookup(ctx, full[plugins.LookupRequest]())),
		"Mark":       c.Mark(ctx, full[plugins.InstanceID](), full[plugins.Mark]()),
		"Start":      c.Start(ctx, fullStart()),
		"List":       fullReply(c.List(ctx, full[plugins.ClusterID]())),
		"Release":    fullReply(c.Release(ctx, full[plugins.InstanceID](), full[plugins.Mark]())),
		"Candidates": fullReply(c.Candidates(ctx, full[plugins.Spec]())),
		"Zones":      fullReply(c.Zones(ctx)),
		"Spaces":     fullReply(c.Spaces(ctx)),
		"Install":    c.Install(ctx, full[plugins.InstallRequest]()),
		"Delegate":   fullReply(c.Delegate(ctx, full[plugins.ClusterID]())),
		"Adoptees":   fullReply(c.Adoptees(ctx)),
		"Adopt":      fullReply(c.Adopt(ctx, full[plugins.InstanceID](), full[plugins.Mark]())),
		"Inspect":    fullReply(c.Inspect(ctx, full[plugins.InstanceID](), full[plugins.Claim]())),
		"Erase":      c.EraseOnRelease(ctx, full[plugins.InstanceID](), full[plugins.Mark]()),
		"ListOnly":   fullReply(c.ListOnly(ctx, full[plugins.ClusterID](), full[[]plugins.InstanceID]())),
		"Successor":  c.NoteSuccessor(ctx, full[plugins.InstanceID](), full[plugins.Mark](), "successor"),
		"Exchange":   fullReply(c.ExchangeCredential(ctx, full[plugins.Cloud]())),
		"PowerOff":   fullReply(c.PowerOff(ctx, full[plugins.InstanceID](), full[plugins.Mark]())),
		"PowerOn":    fullReply(c.PowerOn(ctx, full[plugins.InstanceID](), full[plugins.Mark]())),
		"Reinstall":  c.CheckReinstall(ctx, full[plugins.ReinstallRequest]()),
		"Revoke":     c.Revoke(ctx, full[plugins.ClusterID]()),
	} {
		if err != nil {
			t.Errorf("%s: %v", call, err)
		}
	}
	want := full[plugins.Description]()
	want.APIVersion = plugins.APIVersion
	got, err := c.Describe(ctx)
	check(t, err)
	if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(c.Description(), want) {
		t.Errorf("described as %+v, and at launch as %+v; want %+v", got, c.Description(), want)
	}
}

func TestKindsCrossTheWire(t *testing.T) {
	client := launchPuppet(t)
	for sent, want := range map[plugins.Kind]plugins.Kind{
		plugins.NoCapacity:   plugins.NoCapacity,
		plugins.Transient:    plugins.Transient,
		plugins.Invalid:      plugins.Invalid,
		plugins.Unauthorised: plugins.Unauthorised,
		plugins.NotFound:     plugins.NotFound,
		plugins.Fenced:       plugins.Fenced,
		"yet-to-be-invented": plugins.Transient,
	} {
		_, err := client.List(t.Context(), plugins.ClusterID("fail "+sent))
		expectError(t, err, want, "listing: 100% \uFFFD")
	}
	_, err := client.List(t.Context(), "fail-plainly")
	expectError(t, err, plugins.Transient, "no kind")
}

func expectError(t *testing.T, err error, kind plugins.Kind, text string) {
	t.Helper()
	if plugins.KindOf(err) != kind || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, of kind %q; want one line of kind %q with %q", err, plugins.KindOf(err), kind, text)
	}
}

func TestMissingAbilitiesAreInvalid(t *testing.T) {
	client := launchPuppet(t)
	if got := client.Abilities(); got != (plugins.Abilities{}) {
		t.Errorf("abilities are %+v; want none", got)
	}
	_, err := client.Candidates(t.Context(), plugins.Spec{})
	expectError(t, err, plugins.Invalid, "candidates")
	_, err = client.ExchangeCredential(t.Context(), plugins.Cloud{})
	expectError(t, err, plugins.Invalid, "exchange")
	_, err = client.Zones(t.Context())
	expectError(t, err, plugins.Invalid, "zones")
	_, err = client.Spaces(t.Context())
	expectError(t, err, plugins.Invalid, "spaces")
	expectError(t, client.Install(t.Context(), plugins.InstallRequest{}), plugins.Invalid, "install")
	_, err = client.Inspect(t.Context(), "", "")
	expectError(t, err, plugins.Invalid, "one instance")
	expectError(t, client.EraseOnRelease(t.Context(), "", plugins.Mark{}), plugins.Invalid, "erase")
	_, err = client.ListOnly(t.Context(), "", nil)
	expectError(t, err, plugins.Invalid, "lists all")
	expectError(t, client.NoteSuccessor(t.Context(), "", plugins.Mark{}, ""), plugins.Invalid, "successors")
	_, err = client.Delegate(t.Context(), "")
	expectError(t, err, plugins.Invalid, "delegate")
	expectError(t, client.Revoke(t.Context(), ""), plugins.Invalid, "delegate")
}

func TestLargeMessagesFit(t *testing.T) {
	client := launchPuppet(t)
	instances, err := client.List(t.Context(), "crowd")
	if err != nil || len(instances) != 10_000 {
		t.Errorf("listed %d instances, %v; want 10000", len(instances), err)
	}
	err = client.Start(t.Context(), plugins.StartRequest{Files: []plugins.File{{Content: make([]byte, 10_000_000)}}})
	expectError(t, err, plugins.Invalid, "got 10000000 bytes")
}

func TestOneOddInstanceDoesNotSpoilAList(t *testing.T) {
	got, err := launchPuppet(t).List(t.Context(), "garble")
	check(t, err)
	want := []plugins.Instance{{State: plugins.StateUnknown, Message: "\uFFFD", Interfaces: []plugins.Interface{{}}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v; want %+v", got, want)
	}
}

func TestEveryCallHasADeadline(t *testing.T) {
	got, err := launchPuppet(t).List(t.Context(), "deadline")
	check(t, err)
	if got[0].Message != "true" {
		t.Error("the provider's context has no deadline")
	}
}

func TestAProviderThatHeedsItsDeadlineIsHeard(t *testing.T) {
	client := launchPuppet(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_, err := client.List(ctx, "wait")
	expectError(t, err, plugins.Transient, "the cloud is slow")
	if errors.Is(err, context.DeadlineExceeded) {
		t.Error("an answer looks like no answer")
	}
}

func TestAPanicIsExplained(t *testing.T) {
	client := launchPuppet(t)
	_, err := client.List(t.Context(), "panic")
	expectError(t, err, plugins.Transient, "panic: out of string")
	<-client.Exited()
}
