package placement_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/core/placement"
	"github.com/muster-ha/muster/plugins"
)

var valid = map[string]placement.Directive{
	"":                         {},
	"0":                        {Kind: placement.Machine, Value: "0"},
	"3/lxd/0":                  {Kind: placement.Machine, Value: "3/lxd/0"},
	"lxd":                      {Kind: placement.Container},
	"lxd:3":                    {Kind: placement.Container, Value: "3"},
	"zone=az1":                 {Kind: placement.Zone, Value: "az1"},
	"node1.maas":               {Kind: placement.Host, Value: "node1.maas"},
	"system-id=4y3hbp":         {Kind: placement.Instance, Value: "4y3hbp"},
	"ssh:host":                 {Kind: placement.SSH, Value: "host"},
	"ssh:me@192.0.2.1:2222":    {Kind: placement.SSH, Value: "me@192.0.2.1:2222"},
	"ssh:me@2001:db8::1":       {Kind: placement.SSH, Value: "me@2001:db8::1"},
	"ssh:[2001:db8::1]":        {Kind: placement.SSH, Value: "[2001:db8::1]"},
	"ssh:me@[2001:db8::1]:222": {Kind: placement.SSH, Value: "me@[2001:db8::1]:222"},
}

func TestParse(t *testing.T) {
	for in, want := range valid {
		if got, err := placement.Parse(in); err != nil || got != want || got.String() != in {
			t.Errorf("Parse(%q) = %#v, %v; want %#v", in, got, err, want)
		}
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for in, want := range map[string]string{
		"03": "machine id", "3/kvm/0": "machine id", "lxd:": "machine id", "lxd:node1": "machine id",
		"kvm": "use lxd", "kvm:3": "use lxd", "lxc:3": `did you mean "lxd:"`, "zones=a": `did you mean "zone="`,
		"zone:a": `did you mean "zone="`, "zone=": "one zone", "zone=a,b": "one zone", "system-id=": "one instance",
		"me@host": "ssh:user@host", "two words": "want a machine id", "ssh:": "want ssh:", "ssh:-v": "want ssh:",
		"ssh:@host": "user name", "ssh:host:0": "port", "ssh:host:65536": "port", "ssh:me:hunter2@host": `"ssh:me:***@host"`,
	} {
		if got, err := placement.Parse(in); err == nil || !strings.Contains(err.Error(), want) || got != (placement.Directive{}) {
			t.Errorf("Parse(%q) = %#v, %v; want %q", in, got, err, want)
		}
	}
}

func TestParseList(t *testing.T) {
	got, err := placement.ParseList("3, zone=az1,zone=az1")
	if diff := cmp.Diff([]placement.Directive{valid["zone=az1"], valid["zone=az1"]}, got[1:]); err != nil || got[0].Value != "3" || diff != "" {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := placement.ParseList(""); got != nil || err != nil {
		t.Errorf("the empty list is %v, %v", got, err)
	}
	for in, want := range map[string]string{"1,,2": "placement 2 of the list is empty", "1,1": "twice", "a,a": "twice", "1,x=y": "bad placement"} {
		if _, err := placement.ParseList(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseList(%q) = %v, want %q", in, err, want)
		}
	}
}

func TestPlugin(t *testing.T) {
	for in, want := range map[string]plugins.Placement{
		"": {}, "0": {}, "lxd:3": {}, "zone=az1": {Zone: "az1"}, "node1.maas": {Host: "node1.maas"},
		"system-id=4y3hbp": {Instance: "4y3hbp"}, "ssh:host": {Host: "host"},
	} {
		if got := valid[in].Plugin(); got != want {
			t.Errorf("%q gave %+v, want %+v", in, got, want)
		}
	}
}

func FuzzParseRoundTrips(f *testing.F) {
	for seed := range valid {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, in string) {
		directive, err := placement.Parse(in)
		if err != nil {
			return
		}
		text, err := directive.MarshalText()
		if err != nil {
			t.Fatal(err)
		}
		var again placement.Directive
		if err := again.UnmarshalText(text); err != nil || again != directive {
			t.Errorf("%q became %#v, then %#v, %v", in, directive, again, err)
		}
	})
}
