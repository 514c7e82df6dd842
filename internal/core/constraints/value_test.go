package constraints_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-ha/muster/internal/core/constraints"
	"github.com/muster-ha/muster/plugins"
)

const everything = `arch=arm64 container=lxd cores=4 cpu-power=100 instance-role=r instance-type=m1\ big mem=4096M root-disk=10240M ` +
	`root-disk-source=ssd tags=a,^b spaces=db,^dmz virt-type=virtual-machine zones=az1,^default allocate-public-ip=false image-id=img`

func parse(t *testing.T, terms ...string) constraints.Value {
	t.Helper()
	value, err := constraints.Parse(terms...)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func wantText(t *testing.T, got constraints.Value, want string) {
	t.Helper()
	if got.String() != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestParseGivesOneSpelling(t *testing.T) {
	for in, want := range map[string]string{
		"": "", everything: everything,
		" zones=b\tcpu-cores=02\n": "cores=2 zones=b",
		"mem=3.5G":                 "mem=3584M",
		"mem=4g root-disk=4GB":     "mem=4096M root-disk=4096M",
		"mem=4GiB root-disk=1t":    "mem=4096M root-disk=1048576M",
		"mem=512 root-disk=1P":     "mem=512M root-disk=1073741824M",
		"mem=0.1 root-disk=.5G":    "mem=1M root-disk=512M",
		"mem=0G cores=0 tags=":     "cores= mem= tags=",
		"allocate-public-ip=":      "",
		"tags=a,b,a":               "tags=a,b",
	} {
		wantText(t, parse(t, in), want)
	}
	wantText(t, parse(t, "tags=a", "mem=1G cores=2"), "cores=2 mem=1024M tags=a")
}

func TestParseNamesTheFault(t *testing.T) {
	for in, want := range map[string]string{
		"mem":                        `malformed constraint "mem"`,
		"=4":                         `malformed constraint "=4"`,
		"tags=\xff":                  "not UTF-8",
		"memory=4G":                  `unknown constraint "memory"; did you mean "mem"?`,
		"zone=a":                     `did you mean "zones"?`,
		"cores=1 cpu-cores=2":        `bad "cores" constraint: already set`,
		"mem=-1":                     `bad "mem" constraint: "-1" is not a size`,
		"mem=4K":                     "not a size",
		"mem=1e3":                    "not a size",
		"mem=99999999P":              "too large",
		"cores=1.5":                  "not a whole number",
		"cores=99999999999999999999": "too large",
		"arch=x86":                   "not one of amd64",
		"tags=a,,b":                  "empty name",
		"tags=^":                     "empty name",
		"tags=^^a":                   "more than one ^",
		"zones=a,^a":                 "both wanted and excluded",
		"spaces=a;b":                 "not a valid space name",
		"tags=a,mem=4G":              "separate constraints with spaces",
		"image-id=\x1b[2J":           "cannot be printed",
		`image-id=a\`:                "backslash",
		"allocate-public-ip=maybe":   "neither true nor false",
	} {
		if _, err := constraints.Parse(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want %q", in, err, want)
		}
	}
}

func TestOverMergesByKeyAndEmptyCancels(t *testing.T) {
	base := parse(t, "cores=2 mem=4G tags=a,b")
	merged := parse(t, "mem= tags=c zones=z").Over(base)
	wantText(t, merged, "cores=2 mem= tags=c zones=z")
	wantText(t, base, "cores=2 mem=4096M tags=a,b")
	if got := merged.Over(parse(t, "mem=1G")).Plugin().MemMiB; got != 0 {
		t.Errorf("a cancelled key came back as %d", got)
	}
}

func TestSelectingKeys(t *testing.T) {
	value := parse(t, "tags=a mem= cores=2")
	wantText(t, value.Without("mem", "zones"), "cores=2 tags=a")
	wantText(t, value.Only("mem", "zones"), "mem=")
	if diff := cmp.Diff([]string{"cores", "mem", "tags"}, value.Keys()); diff != "" {
		t.Error(diff)
	}
	if !value.Has("mem") || value.Has("zones") || value.Get("cores") != "2" || value.IsZero() || !value.Only().IsZero() {
		t.Errorf("%q misreports its keys", value)
	}
}

func TestWithSpaces(t *testing.T) {
	for in, want := range map[string]string{"": "spaces=ha", "spaces=": "spaces=ha", "spaces=^x,ha": "spaces=^x,ha", "spaces=db": "spaces=db,ha"} {
		got, err := parse(t, in).WithSpaces("", "ha", "ha")
		if err != nil {
			t.Fatal(err)
		}
		wantText(t, got, want)
	}
	if got, err := parse(t).WithSpaces(""); err != nil || !got.IsZero() {
		t.Errorf("no space gave %q, %v", got, err)
	}
	for _, name := range []string{"x", "a,b"} {
		if got, err := parse(t, "spaces=^x").WithSpaces(name); err == nil {
			t.Errorf("space %q gave %q", name, got)
		}
	}
}

func TestPluginCarriesEveryKey(t *testing.T) {
	want := plugins.Constraints{
		Arch: "arm64", Cores: 4, CPUPower: 100, MemMiB: 4096, RootDiskMiB: 10240, RootDiskSource: "ssd",
		InstanceRole: "r", InstanceType: "m1 big", VirtType: "virtual-machine", ImageID: "img", PublicIP: new(false),
		Tags:   plugins.Filter{Include: []string{"a"}, Exclude: []string{"b"}},
		Spaces: plugins.Filter{Include: []string{"db"}, Exclude: []string{"dmz"}},
		Zones:  plugins.Filter{Include: []string{"az1"}, Exclude: []string{"default"}},
	}
	if diff := cmp.Diff(want, parse(t, everything).Plugin()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(plugins.Constraints{}, parse(t, "mem= tags=").Plugin()); diff != "" {
		t.Error(diff)
	}
}

func FuzzParseRoundTrips(f *testing.F) {
	for _, seed := range []string{everything, "mem=1.5g tags=", `tags=a\ ,\ b zones=x=y`, `image-id=a\\ mem=1`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, in string) {
		value, err := constraints.Parse(in)
		if err != nil {
			return
		}
		data, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		var again constraints.Value
		if err := json.Unmarshal(data, &again); err != nil || !again.Equal(value) || !value.Over(value).Equal(value) {
			t.Errorf("%q became %q, then %q, %v", in, value, again, err)
		}
	})
}

func TestBases(t *testing.T) {
	for in, want := range map[string]string{
		"": "", "ubuntu@22.10": "ubuntu@22.10", "Ubuntu@22.04/stable": "ubuntu@22.04", "debian@12": "debian@12",
		"jammy": "ubuntu@22.04", "Eoan": "ubuntu@19.10", "centos7": "centos@7",
	} {
		if base, err := constraints.ParseBase(in); err != nil || constraints.FormatBase(base) != want {
			t.Errorf("ParseBase(%q) = %v, %v; want %s", in, base, err, want)
		}
	}
	for _, in := range []string{"jamy", "22.04", "ubuntu@", "@22.04", "ubuntu@22.04/edge", "ubuntu@22.04 x"} {
		if base, err := constraints.ParseBase(in); err == nil {
			t.Errorf("ParseBase(%q) = %v", in, base)
		}
	}
}

func TestFormatHardware(t *testing.T) {
	full := plugins.Hardware{Arch: "amd64", Cores: 4, MemMiB: 8192, RootDiskMiB: 100, Tags: []string{"a", "b"}, Zone: "az1"}
	if got, want := constraints.FormatHardware(full), "arch=amd64 cores=4 mem=8192M root-disk=100M tags=a,b availability-zone=az1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := constraints.FormatHardware(plugins.Hardware{}); got != "" {
		t.Errorf("unknown hardware is %q", got)
	}
}
