package plugintest

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-ha/muster/plugins"
)

var typePattern = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

func testDescribe(h *harness) {
	description := h.plugin.client.Description()
	if !typePattern.MatchString(description.Type) {
		h.Errorf("the type is %q; want it to match %s", description.Type, typePattern)
	}
	declared := map[string]bool{}
	for _, setting := range description.Settings {
		if setting.Key == "" || declared[setting.Key] {
			h.Errorf("setting %q is unnamed or declared twice", setting.Key)
		}
		declared[setting.Key] = true
		if err := checkDefault(setting); err != nil {
			h.Errorf("setting %q does not accept its own default: %v", setting.Key, err)
		}
	}
	for _, schema := range description.Credentials {
		if schema.AuthType == "" {
			h.Error("a credential schema has no auth type")
		}
	}
}

func checkDefault(setting plugins.Setting) (err error) {
	if len(setting.Choices) > 0 && !slices.Contains(setting.Choices, setting.Default) {
		return errors.New("it is not one of the choices")
	}
	switch setting.Type {
	case plugins.SettingString:
	case plugins.SettingBool:
		_, err = strconv.ParseBool(setting.Default)
	case plugins.SettingInt:
		_, err = strconv.Atoi(setting.Default)
	case plugins.SettingDuration:
		_, err = time.ParseDuration(setting.Default)
	default:
		err = errors.New("its type is unknown")
	}
	return err
}

func testRefusedCredential(h *harness) {
	// Shorter values turn up in messages by chance.
	const shortestSecret = 12
	h.plugin.mustFail("Configure with a bad credential", plugins.Unauthorised, func(ctx context.Context) error {
		_, err := h.plugin.client.Configure(ctx, *h.config.Refused)
		for name, secret := range h.config.Refused.Credential.Attributes {
			if err != nil && len(secret) >= shortestSecret && strings.Contains(err.Error(), secret) {
				h.Errorf("the error gives away the credential's %s", name)
			}
		}
		return err
	})
	h.plugin.configure()
}

func testSilentCloud(h *harness) {
	// Serve then leaves the provider a whole second in which to give up.
	ctx, cancel := context.WithTimeout(h.Context(), 5*time.Second)
	defer cancel()
	_, err := h.plugin.client.Configure(ctx, *h.config.Silent)
	if errors.Is(err, context.DeadlineExceeded) {
		h.Fatal("Configure went on past its deadline")
	}
	if plugins.KindOf(err) != plugins.Transient {
		h.Fatalf("Configure returned %v, of kind %q, from a cloud that never answered; want it transient", err, plugins.KindOf(err))
	}
}

func testCandidates(h *harness) {
	ids := func(offer plugins.Offer) (ids []string) {
		for _, candidate := range offer.Candidates {
			ids = append(ids, candidate.ID)
		}
		return ids
	}
	first := h.offer()
	creates := func(c plugins.Candidate) bool { return c.Create }
	exists := func(c plugins.Candidate) bool { return !c.Create }
	if slices.ContainsFunc(first.Candidates, creates) && slices.ContainsFunc(first.Candidates, exists) {
		h.Errorf("the offer %+v would create an instance although an existing one will do", first.Candidates)
	}
	h.plugin.restart()
	// An instance that an earlier test released may have come free in between.
	second := ids(h.offer())
	for _, candidate := range first.Candidates {
		if !candidate.Create && !slices.Contains(second, candidate.ID) {
			h.Fatalf("%s was on offer, and asking took it off: there are now %q", candidate.ID, second)
		}
	}

	claimed := h.marked()
	if !claimed.Candidate.Create && string(claimed.id) != claimed.Candidate.ID {
		h.Fatalf("Acquire took %s; want the chosen candidate, %s", claimed.id, claimed.Candidate.ID)
	}
	h.plugin.must("Candidates", func(ctx context.Context) error {
		offer, err := h.plugin.client.Candidates(ctx, h.spec)
		if slices.ContainsFunc(offer.Candidates, func(c plugins.Candidate) bool { return exists(c) && c.ID == string(claimed.id) }) {
			h.Errorf("%s is on offer while a claim holds it", claimed.id)
		}
		return err
	})
	h.expectUnstarted(claimed, claimed.Mark)
}

func testZones(h *harness) {
	zones := fetch(h.plugin, "Zones", h.plugin.client.Zones)
	if slices.Contains(zones, "") || len(slices.Compact(slices.Sorted(slices.Values(zones)))) != len(zones) {
		h.Errorf("the zones are %q; want each named, and only once", zones)
	}
	claimed := h.prepare()
	got := h.acquire(claimed).Hardware.Zone
	if len(zones) > 0 && !slices.Contains(zones, got) {
		h.Errorf("the instance is in zone %q; want one of %q", got, zones)
	}
	if want := claimed.Candidate.Hardware.Zone; want != "" && got != want {
		h.Errorf("the instance is in zone %q; want its candidate's, %q", got, want)
	}
}

func testSpaces(h *harness) {
	spaces := fetch(h.plugin, "Spaces", h.plugin.client.Spaces)
	known := map[string]bool{}
	for _, space := range spaces {
		if space.Name == "" || known[space.Name] {
			h.Errorf("space %q is unnamed or listed twice", space.Name)
		}
		known[space.Name] = true
	}
	joined := map[string]bool{}
	for _, device := range h.acquire(h.prepare()).Interfaces {
		if device.Space != "" && !known[device.Space] {
			h.Errorf("interface %s is in space %q, which Spaces does not list", device.Name, device.Space)
		}
		joined[device.Space] = true
	}
	for _, space := range h.spec.Constraints.Spaces.Include {
		if !joined[space] {
			h.Errorf("Acquire shows no interface in space %q, which the spec needs", space)
		}
	}
}
