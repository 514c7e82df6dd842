package lxd

import "testing"

// dialect is how one release's API differs from the others', as its source shows.
type dialect struct {
	name string
	// product is environment.server.
	product string
	// earlyStatus says that operations/ID/wait sends 200 before it waits, and then a
	// failure as a body of type "error". Otherwise it sends the failed operation.
	earlyStatus bool
	// resourceKey is where an operation's resources name its instance, if they do, and
	// entityURL says that its metadata does.
	resourceKey string
	entityURL   bool
	// filtersAllProjects says that a restricted certificate gets its own projects for
	// all-projects, and not 403.
	filtersAllProjects bool
	// publicConfig is the server config that a restricted client is shown.
	publicConfig object
	// operationsOfNoProject is the status for listing the operations of a project that does not exist.
	operationsOfNoProject int
	// fileHeaders begins the headers that are read of an uploaded file.
	fileHeaders string
	// execLogs is where, below an instance, a command's output is kept.
	execLogs string
	// tokenField is the field of POST certificates that a token is read from.
	tokenField string
	// passwords says that there is a trust password, and identities that there is lxc auth identity create.
	passwords, identities bool
}

var dialects = []dialect{{
	name: "LXD 5.0.2", product: "lxd", resourceKey: "instances", operationsOfNoProject: 200,
	fileHeaders: "X-LXD-", execLogs: "logs", tokenField: "password", passwords: true,
}, {
	name: "LXD 5.0.9", product: "lxd", earlyStatus: true, resourceKey: "instances", operationsOfNoProject: 200,
	fileHeaders: "X-LXD-", execLogs: "logs", tokenField: "password", passwords: true,
}, {
	name: "LXD 5.21.7", product: "lxd", earlyStatus: true, resourceKey: "instances", operationsOfNoProject: 200,
	fileHeaders: "X-LXD-", execLogs: "logs/exec-output", tokenField: "trust_token", passwords: true, identities: true,
}, {
	// 6.7 names the instance in one way or the other, depending on the operation. 6.9 covers the other.
	name: "LXD 6.7", product: "lxd", earlyStatus: true, resourceKey: "instance", operationsOfNoProject: 200,
	fileHeaders: "X-LXD-", execLogs: "logs/exec-output", tokenField: "trust_token", identities: true,
}, {
	name: "LXD 6.9", product: "lxd", earlyStatus: true, entityURL: true, operationsOfNoProject: 500,
	fileHeaders: "X-LXD-", execLogs: "logs/exec-output", tokenField: "trust_token", identities: true,
}, {
	name: "Incus 6.0.4", product: "incus", earlyStatus: true, resourceKey: "instances", filtersAllProjects: true, operationsOfNoProject: 200,
	publicConfig: object{"user.ui.title": "Rack"}, fileHeaders: "X-Incus-", execLogs: "logs/exec-output", tokenField: "trust_token",
}}

// inEachDialect runs a test against a fresh server of each release.
func inEachDialect(t *testing.T, test func(*testing.T, *fakeServer)) {
	for _, d := range dialects {
		t.Run(d.name, func(t *testing.T) { test(t, newFakeServer(t, d)) })
	}
}
