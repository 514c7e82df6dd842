package trust

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// secretsStayWithTheirUnits takes the agents of vault/0, which has stopped, and of web/0.
func secretsStayWithTheirUnits(t *testing.T, c *harness.Cluster, owner, neighbour caller, reader role) {
	id := strings.TrimPrefix(strings.TrimSpace(c.MustRun(t, "add-secret", "login", "key=sesame").Stdout), "secret:")
	c.MustRun(t, "grant-secret", "login", "vault")
	ask := func(who caller, method, unit string) answer {
		revision := map[string]string{"ReadUnitSecret": `, "revision": 1`}[method]
		return who.call(t, "UnitService/"+method, fmt.Sprintf(`{"unit": %q, "id": %q%s}`, unit, id, revision))
	}
	for _, method := range []string{"FindUnitSecret", "ReadUnitSecret"} {
		ask(owner, method, "vault/0").want(t, method+" by the unit that was granted it", succeeded)
		ask(neighbour, method, "vault/0").want(t, method+" in the name of another machine's unit", notFound)
		ask(neighbour, method, "web/0").want(t, method+" by a unit that was not granted it", denied)
	}
	c.MustRun(t, "revoke-secret", "login", "vault")
	ask(owner, "ReadUnitSecret", "vault/0").want(t, "reading it once it is revoked", denied)

	const request = `{"model": "controller", "secret": "login"}`
	reader.call(t, "SecretService/RevealSecret", request).want(t, "revealing it to "+reader.name, denied)
	if listed := reader.call(t, "SecretService/ListSecrets", request).want(t, "listing it", succeeded); holds(listed.body, id) != nil || holds(listed.body, "c2VzYW1l") == nil {
		t.Errorf("%s was shown %v", reader.name, listed)
	}
}
