// Package remotecmd holds the commands that reach into machines: exec,
// engine-report, ssh, scp, and those for the keys that may log in.
package remotecmd

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

// Commands returns the package's commands.
func Commands(env *command.Env) []*cobra.Command {
	return []*cobra.Command{
		execCommand(env), sshCommand(env), scpCommand(env), tunnelCommand(env), engineReportCommand(env),
		listKeysCommand(env), addKeyCommand(env), removeKeyCommand(env),
	}
}

var plainWord = regexp.MustCompile(`^[\w./:@+,-]+$`)

// shellLine returns a line that a shell reads as exactly these words.
func shellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = userdata.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}
