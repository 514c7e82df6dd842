package trust

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api/musterv1"
)

// requestAbout returns a request that names a model by its name or UUID, and has too little else to change it.
func requestAbout(method, model string) string {
	switch method {
	case "BundleService/DeployBundle":
		return fmt.Sprintf(`{"declaration": {"model": %q}}`, model)
	case "LogService/FollowLogs":
		// The filter is not valid, so that the call does not wait for a record.
		return encodeBytes(fmt.Sprintf(`{"filter": {"include": ["?!"]}, "cursor": "<{"model": %q, "positions": {}}>"}`, model))
	case "MachineService/AddMachines", "MachineService/AddLabelledMachines":
		return fmt.Sprintf(`{"model": %q, "count": -1}`, model)
	case "ModelManagerService/DestroyModel":
		return fmt.Sprintf(`{"model": %q, "dryRun": true}`, model)
	}
	return fmt.Sprintf(`{"model": %q}`, model)
}

// testGrantedUsers calls every method as a user of each level, about their own model and about others.
func testGrantedUsers(t *testing.T, c *harness.Cluster, admin papers) {
	client, uuids := c.Dial(t), map[string]string{}
	for _, name := range []string{"own", "other"} {
		c.MustRun(t, "add-model", name, "--no-switch")
	}
	for _, model := range must(client.ModelManager().ListModels(harness.Context(t), &musterv1.ListModelsRequest{})).GetModels() {
		uuids[model.GetInfo().GetName()] = model.GetInfo().GetUuid()
	}
	for _, user := range []struct {
		name, grant string
		access      musterv1.Access
		// everywhere is the audiences that they are in for every model, and inOwn those for "own" alone.
		everywhere, inOwn []audience
	}{
		{"nothing", "", musterv1.Access_ACCESS_NONE, []audience{users}, nil},
		{"reads", "read", musterv1.Access_ACCESS_NONE, []audience{users}, []audience{modelReaders}},
		{"writes", "write", musterv1.Access_ACCESS_NONE, []audience{users, writersOfAnyModel}, []audience{modelReaders, modelWriters}},
		{"administers", "admin", musterv1.Access_ACCESS_NONE, []audience{users, writersOfAnyModel}, []audience{modelReaders, modelWriters, modelAdmins}},
		{"reads-all-and-writes", "write", musterv1.Access_ACCESS_READ, append(slices.Clone(asReader), writersOfAnyModel), []audience{modelWriters}},
	} {
		t.Run(user.name, func(t *testing.T) {
			invited := must(client.Users().AddUser(harness.Context(t), &musterv1.AddUserRequest{Name: user.name, Access: user.access}))
			who := admin.as(admin.register(t, papers{Token: invited.GetInvitation().GetSecret()}))
			if user.grant != "" {
				if err := holds(c.MustRun(t, "grant", user.name, user.grant, "own").Stderr, `cloud "local" cannot isolate models`); err != nil {
					t.Error(err)
				}
			}
			for _, name := range slices.Sorted(maps.Keys(methods)) {
				allowed := methods[name].audience
				everywhere := slices.Contains(user.everywhere, allowed)
				switch {
				case allowed == modelReaders || allowed == modelWriters || allowed == modelAdmins:
					inOwn := everywhere || slices.Contains(user.inOwn, allowed)
					for model, admitted := range map[string]bool{"own": inOwn, uuids["own"]: inOwn, "other": everywhere, uuids["other"]: everywhere, "controller": everywhere} {
						if got := who.call(t, name, requestAbout(name, model)); (got.Code != denied) != admitted || got.Code == "internal" {
							t.Errorf("%s about %s: got %v; admitted should be %t", name, model, got, admitted)
						}
					}
					if name != "HistoryService/ReadAuditLog" && !everywhere {
						who.call(t, name, "{}").want(t, name+" about no model", notFound)
					}
				case everywhere:
					who.call(t, name, "{").want(t, name, invalid)
				default:
					who.call(t, name, "{}").want(t, name, denied)
				}
			}
			for line, row := range plainPaths {
				verb, path, _ := strings.Cut(strings.Replace(line, "AGENT", strings.Repeat("0", 64), 1), " ")
				want := denied
				if row.audience == anybody || slices.Contains(user.everywhere, row.audience) {
					want = map[string]code{http.MethodGet: succeeded, http.MethodPut: invalid}[verb]
				}
				who.send(t, verb, path, "application/json", "").want(t, line, want)
			}
			if user.access == musterv1.Access_ACCESS_NONE {
				checkToldOfNoOtherModel(t, who, uuids)
			}
			if user.grant != "" && user.access == musterv1.Access_ACCESS_NONE {
				checkCursorOpensNoOtherModel(t, admin.as(admin), who)
			}
		})
	}
}

func checkToldOfNoOtherModel(t *testing.T, who caller, uuids map[string]string) {
	for _, name := range []string{"ModelManagerService/ListModels", "ControllerService/GetController", "UserService/ListUsers", "HistoryService/ReadAuditLog"} {
		told := who.call(t, name, "{}").want(t, name, succeeded).body
		for _, foreign := range []string{`"other"`, `"controller"`, uuids["other"], uuids["controller"], `"members"`, `"add-user"`, `"carol"`} {
			if strings.Contains(told, foreign) {
				t.Errorf("%s tells of %s: %s", name, foreign, told)
			}
		}
	}
}

func checkCursorOpensNoOtherModel(t *testing.T, admin, who caller) {
	var page struct{ Cursor string }
	if err := json.Unmarshal([]byte(admin.call(t, "LogService/ReadLogs", `{"model": "controller", "limit": 1}`).body), &page); err != nil {
		t.Fatal(err)
	}
	who.call(t, "LogService/ReadLogs", fmt.Sprintf(`{"model": "own", "cursor": %q}`, page.Cursor)).want(t, "reading on from another model's cursor", invalid)
	who.call(t, "LogService/FollowLogs", fmt.Sprintf(`{"cursor": %q}`, page.Cursor)).want(t, "following another model's cursor", denied)
}
