package clustercmd

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

// typing returns an environment with a terminal, on which some text has been typed.
func typing(t *testing.T, text string) *command.Env {
	t.Helper()
	open := func(path string) *os.File {
		file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	keyboard := open("/dev/ptmx")
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	terminal := open(fmt.Sprint("/dev/pts/", number))
	if _, err := keyboard.WriteString(text); err != nil {
		t.Fatal(err)
	}
	return &command.Env{Stdin: terminal, Stderr: io.Discard}
}

func TestABackupIsInClearOnlyByChoice(t *testing.T) {
	script := &command.Env{Stdin: strings.NewReader("a few words\na few words\n"), Stderr: io.Discard}
	for name, test := range map[string]struct {
		env        *command.Env
		args       []string
		recipients int
		refusal    string
	}{
		"a terminal is asked":        {env: typing(t, "a few words\na few words\n"), recipients: 1},
		"no passphrase is no choice": {env: typing(t, "\n\n"), refusal: "is empty"},
		"a script must choose":       {env: script, refusal: "--unencrypted"},
		"a flag that is off":         {env: script, args: []string{"--unencrypted=false"}, refusal: "--unencrypted"},
		"in clear":                   {env: script, args: []string{"--unencrypted"}},
		"two choices":                {env: script, args: []string{"--unencrypted", "--passphrase"}, refusal: "give either"},
	} {
		t.Run(name, func(t *testing.T) {
			var flags encryptFlags
			cmd := new(cobra.Command)
			cmd.SetContext(t.Context())
			flags.add(cmd)
			if err := cmd.ParseFlags(test.args); err != nil {
				t.Fatal(err)
			}
			recipients, err := flags.read(cmd, test.env)
			if len(recipients) != test.recipients || (err == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
				t.Errorf("got %d recipients, %v", len(recipients), err)
			}
		})
	}
}

func TestAPassphraseIsTypedTwice(t *testing.T) {
	if got, err := askNewPassphrase(t.Context(), typing(t, "a few words\na few words\n")); got != "a few words" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := askNewPassphrase(t.Context(), typing(t, "a few words\na few wrods\n")); err == nil {
		t.Error("two that differ were accepted")
	}
	if identities, err := new(decryptFlags).read(t.Context(), typing(t, "a few words\n")); len(identities) != 1 || err != nil {
		t.Errorf("a restore got %d identities, %v", len(identities), err)
	}
}
