package store

import (
	"fmt"
	"testing"

	"github.com/muster-ha/muster/internal/core/config"
)

func (f *fixture) pretendFormat(format int) {
	f.Helper()
	if _, err := f.writer.Exec(fmt.Sprint("PRAGMA user_version = ", format)); err != nil {
		f.Fatal(err)
	}
}

func TestEachFormatHidesSecretsByItsOwnRule(t *testing.T) {
	f := newFixture(t)
	for value, byFormat := range map[string][]string{
		"http://proxy:3128/":            {"http://proxy:3128/", "http://proxy:3128/"},
		"https://mirror/t0ken/ubuntu":   {"https://mirror/t0ken/ubuntu", "https://mirror/(hidden)"},
		"https://u:p@ss@mirror/a?key=1": {"https://(hidden)@mirror/a?(hidden)", "https://(hidden)@mirror/(hidden)"},
		"https://mirror/me@t0ken/a":     {"https://(hidden)@t0ken/a", "https://(hidden)"},
	} {
		for i, want := range byFormat {
			f.pretendFormat(i + 1)
			change := ConfigChange{Set: config.Values{"apt-mirror": value, "cloudinit-userdata": "password: x"}}
			asUser(f, "", SetModelConfig{Model: fixtureModel, ConfigChange: change})
			asUser(f, "", SetModelDefaults{ConfigChange: change})
			asUser(f, "", AddModel{UUID: "other", Name: "other", Config: change.Set})
			for _, entry := range f.auditLog(AuditQuery{})[:3] {
				if entry.Details["apt-mirror"] != want || entry.Details["cloudinit-userdata"] != "(hidden)" {
					t.Errorf("format %d, %s: got %v, want %s", i+1, entry.Action, entry.Details, want)
				}
			}
		}
	}
}
