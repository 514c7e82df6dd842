package applicationcmd

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

func wantJSON[T any](t *testing.T, view T, parts ...string) {
	t.Helper()
	var got strings.Builder
	if err := command.JSON(&got, view); err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		if !strings.Contains(got.String(), part) {
			t.Errorf("no %s in %s", part, &got)
		}
	}
}

func TestConfigKeepsValuesThatAreZero(t *testing.T) {
	wantJSON(t, viewConfig("shop", &musterv1.GetApplicationConfigResponse{Charm: "web", Options: map[string]*musterv1.CharmOption{
		"debug": {Type: "boolean", Default: new("false"), Value: new("false")},
		"port":  {Type: "int", Default: new("80"), Value: new("0"), SetByUser: true},
		"name":  {Type: "string", Value: new(""), SetByUser: true},
		"token": {Type: "secret"},
	}}),
		`"debug":{"default":false,"description":"","source":"default","type":"boolean","value":false}`,
		`"port":{"default":80,"description":"","source":"user","type":"int","value":0}`,
		`"name":{"description":"","source":"user","type":"string","value":""}`,
		`"token":{"description":"","source":"unset","type":"secret"}`,
		`"application-config":{"trust":{"default":false,`,
	)
}

func TestShowUnitHasTheKeysThatScriptsNeedAndTheHooks(t *testing.T) {
	now := time.Now()
	application := &musterv1.Application{Charm: &musterv1.CharmRevision{Url: "local:web-1"}}
	wantJSON(t, viewUnit(application, &musterv1.Unit{}, now), `"opened-ports":[],"charm":"local:web-1","leader":false,"life":"alive"`)
	wantJSON(t, viewUnit(application, &musterv1.Unit{
		UpgradingFrom: "local:web-0",
		Running:       &musterv1.RunningHook{Hook: "install", Since: timestamppb.New(now.Add(-90 * time.Second))},
		Failure:       &musterv1.HookFailure{Hook: "install", ExitCode: 3, Output: []string{"no space"}, NextTry: timestamppb.New(now)},
	}, now), `"charm":"local:web-0"`, `"elapsed":"1m30s"`, `"exit-code":3`, `"output":["no space"]`, `"next-try":"`)
}
