package logcmd

import (
	"strings"
	"testing"
)

func TestTheAuditTableHasAColumnForUnitsOnlyIfThereAreAny(t *testing.T) {
	entries := []auditEntry{
		{Action: "add-machine", Machines: []string{"1"}},
		{Action: "deploy", Machines: []string{"2"}, Applications: []string{"web"}, Units: []string{"web/0", "web/1"}},
		{Action: "config", Applications: []string{"web"}, Details: map[string]string{"port": "80"}},
	}
	for count, want := range map[int]string{
		1: `Time  User  Action       Model  Machines  Details
            add-machine         1
`,
		3: `Time  User  Action       Model  Machines  Apps/Units   Details
            add-machine         1
            deploy              2         web/0,web/1
            config                        web          port=80
`,
	} {
		var got strings.Builder
		if err := writeAuditLog(&got, entries[:count]); err != nil || got.String() != want {
			t.Errorf("%v\n%s", err, &got)
		}
	}
}

func TestAStatusTypeMustSuitItsSubject(t *testing.T) {
	for _, c := range []struct{ subject, only, want string }{
		{"3/lxd/0", "container", ""},
		{"web/0", "", ""},
		{"web/0", "juju-unit", ""},
		{"web/0", "machine", "want unit, juju-unit or workload"},
		{"3", "workload", "want juju-machine"},
		{"node7", "machine", ""},
		{"web/first", "", "is not a machine id or a unit"},
	} {
		if err := checkSubject(c.subject, c.only); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s --type %s: got %v, want %q", c.subject, c.only, err, c.want)
		}
	}
}
