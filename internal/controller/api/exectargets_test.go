package api

import (
	"testing"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/core/shellcommand"
)

func TestEachUnitOfAMachineHasItsOwnCommandID(t *testing.T) {
	given := &musterv1.ShellCommand{Id: "0123456789abcdef", Script: "true"}
	seen := map[string]bool{}
	for _, target := range []execTarget{{machine: "1"}, {machine: "1", unit: "web/0"}, {machine: "1", unit: "web/1"}} {
		command := target.command(given)
		if _, err := shellcommand.Complete(command, ""); err != nil || seen[command.GetId()] || command.GetUnit() != string(target.unit) {
			t.Errorf("%s is sent %v: %v", target.name(), command, err)
		}
		if again := target.command(given); again.GetId() != command.GetId() {
			t.Errorf("a resumed call would run it again for %s", target.name())
		}
		seen[command.GetId()] = true
	}
}
