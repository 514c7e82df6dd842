package userdata_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

func TestPackagesTakeEveryFormOfCloudInits(t *testing.T) {
	const custom = "packages: [replaced]\npackages:\n- [python3, 3.10]\n- jq\n-\n- snap: [yq, [lxd, --channel=5.21]]\n"
	data, err := userdata.CloudConfig(userdata.Params{Model: config.ModelSettings{CloudInitUserData: custom}})
	if err != nil {
		t.Fatal(err)
	}
	var got struct{ Packages []any }
	if err := yaml.Unmarshal(data, &got); err != nil {
		t.Fatal(err)
	}
	want := []any{"jq", []any{"python3", "3.10"}, map[string]any{"snap": []any{"yq", []any{"lxd", "--channel=5.21"}}}}
	if diff := cmp.Diff(want, got.Packages); diff != "" {
		t.Error(diff)
	}
}
