package api

import (
	"strings"
	"testing"

	"github.com/muster-ha/muster/internal/core/charm"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/placement"
)

func TestReadersAreNotShownCredentials(t *testing.T) {
	for name, test := range map[string]struct {
		kind        charm.OptionType
		value, want string
	}{
		"greeting":       {charm.String, "hello", "hello"},
		"keyboard":       {charm.String, "uk", "uk"},
		"token-lifetime": {charm.Int, "60", "60"},
		"admin_password": {charm.String, "hunter2", config.Hidden},
		"ssl-key":        {charm.String, "hunter2", config.Hidden},
		"tls":            {charm.Secret, "secret:abc", config.Hidden},
	} {
		for seesSecrets, want := range map[bool]string{true: test.value, false: test.want} {
			described := describeOptions(charm.Options{name: {Type: test.kind}}, charm.Config{name: test.value}, seesSecrets)
			if got := described[name].GetValue(); got != want {
				t.Errorf("seeing secrets %t, %s is %q; want %q", seesSecrets, name, got, want)
			}
		}
	}
}

func TestAddingControllersFollowsEnableHA(t *testing.T) {
	present := []domain.Controller{{Machine: domain.Machine{Key: domain.MachineKey{ID: "0"}}}}
	present[0].Attempt.Instance.Name = "node1"
	for _, test := range []struct {
		count     int
		to, wants string
	}{
		{2, "", ""},
		{2, "4,zone=a", ""},
		{1, "", "To have 3: muster add-unit -m controller controller -n 2"},
		{7, "", "the most is 7"},
		{-2, "", "at least 1"},
		{2, "4,5,6", "raise -n"},
		{2, "0", "machine 0 is a controller already"},
		{2, "node1", "machine 0 is a controller already"},
	} {
		to, err := placement.ParseList(test.to)
		if err != nil {
			t.Fatal(err)
		}
		if err := checkMoreControllers(present, test.count, to); (err == nil) != (test.wants == "") || err != nil && !strings.Contains(err.Error(), test.wants) {
			t.Errorf("adding %d to %q gave %v; want %q", test.count, test.to, err, test.wants)
		}
	}
}
