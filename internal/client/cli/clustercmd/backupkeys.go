package clustercmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"
	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/muster-ha/muster/internal/client/cli/command"
)

const (
	passphraseFileFlag = "passphrase-file"
	maxKeyFileSize     = 1 << 20
)

// encryptFlags say how to encrypt a backup.
type encryptFlags struct {
	recipients, recipientFiles []string
	ask, unencrypted           bool
	passphraseFile             string
}

func (f *encryptFlags) add(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringArrayVar(&f.recipients, "recipient", nil, "encrypt to this age public `key` (repeatable)")
	set.StringArrayVar(&f.recipientFiles, "recipients-file", nil, "encrypt to the age public keys in this `file` (repeatable)")
	set.BoolVar(&f.ask, "passphrase", false, "encrypt with a passphrase, which is asked for")
	set.StringVar(&f.passphraseFile, passphraseFileFlag, "", "encrypt with the passphrase in this `file`")
	set.BoolVar(&f.unencrypted, "unencrypted", false, "write the cluster's keys and cloud credentials unencrypted")
}

// read returns whom to encrypt the backup to: nobody only under --unencrypted.
func (f *encryptFlags) read(cmd *cobra.Command, env *command.Env) ([]age.Recipient, error) {
	// An unset variable in a script must not turn encryption off.
	fromFile := cmd.Flags().Changed(passphraseFileFlag)
	toKeys := len(f.recipients)+len(f.recipientFiles) > 0
	choices := 0
	for _, chosen := range []bool{toKeys, f.ask, fromFile, f.unencrypted} {
		if chosen {
			choices++
		}
	}
	_, canAsk := env.StdinTerminal()
	switch {
	case choices > 1:
		return nil, command.Usagef("give either recipients, --passphrase, --%s or --unencrypted", passphraseFileFlag)
	case f.unencrypted:
		return nil, nil
	case toKeys:
		return f.publicKeys()
	case choices == 0 && !canAsk:
		return nil, command.Usagef("a backup holds the cluster's keys and cloud credentials, and there is no terminal to ask for a passphrase; "+
			"give --%s, --recipient or --recipients-file to encrypt it, or --unencrypted", passphraseFileFlag)
	case choices == 0:
		env.Noticef("A backup holds the cluster's keys and cloud credentials. Choose a passphrase to encrypt it with.")
	}
	var passphrase string
	var err error
	if fromFile {
		passphrase, err = readPassphrase(f.passphraseFile)
	} else {
		passphrase, err = askNewPassphrase(cmd.Context(), env)
	}
	if err != nil {
		return nil, err
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	return []age.Recipient{recipient}, err
}

// publicKeys never repeats what it cannot parse, which may be a secret key.
func (f *encryptFlags) publicKeys() (recipients []age.Recipient, err error) {
	for _, text := range f.recipients {
		parsed, err := age.ParseRecipients(strings.NewReader(text))
		if err != nil {
			return nil, command.Usagef("--recipient is not an age public key (age1...)")
		}
		recipients = append(recipients, parsed...)
	}
	for _, path := range f.recipientFiles {
		text, err := readKeyFile(path)
		if err != nil {
			return nil, err
		}
		parsed, err := age.ParseRecipients(strings.NewReader(text))
		if err != nil {
			return nil, errors.Errorf("%s is not a list of age public keys (age1...)", path)
		}
		recipients = append(recipients, parsed...)
	}
	return recipients, nil
}

// decryptFlags say how to open an encrypted backup.
type decryptFlags struct{ identityFile, passphraseFile string }

func (f *decryptFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.identityFile, "identity", "", "decrypt with the age secret keys in this `file`")
	cmd.Flags().StringVar(&f.passphraseFile, passphraseFileFlag, "", "decrypt with the passphrase in this `file`")
}

func (f *decryptFlags) read(ctx context.Context, env *command.Env) ([]age.Identity, error) {
	var passphrase string
	var err error
	switch {
	case f.identityFile != "":
		text, err := readKeyFile(f.identityFile)
		if err != nil {
			return nil, err
		}
		identities, err := age.ParseIdentities(strings.NewReader(text))
		if err != nil {
			return nil, errors.Errorf("%s is not a list of age secret keys", f.identityFile)
		}
		return identities, nil
	case f.passphraseFile != "":
		passphrase, err = readPassphrase(f.passphraseFile)
	default:
		if passphrase, err = askPassphrase(ctx, env, "Passphrase: "); err != nil {
			err = errors.Annotatef(err, "the backup is encrypted, so give --identity or --%s", passphraseFileFlag)
		}
	}
	if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	return []age.Identity{identity}, err
}

func readKeyFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFileSize))
	return strings.TrimPrefix(string(text), "\uFEFF"), err
}

// readPassphrase takes a file's first line.
func readPassphrase(path string) (string, error) {
	text, err := readKeyFile(path)
	if err != nil {
		return "", errors.Annotatef(err, "--%s", passphraseFileFlag)
	}
	line, _, _ := strings.Cut(text, "\n")
	if line = strings.TrimSuffix(line, "\r"); line == "" {
		return "", errors.Errorf("%s has no passphrase on its first line", path)
	}
	return line, nil
}

func askNewPassphrase(ctx context.Context, env *command.Env) (string, error) {
	passphrase, err := askPassphrase(ctx, env, "Passphrase: ")
	if err != nil {
		return "", fmt.Errorf("%w; use --%s", err, passphraseFileFlag)
	}
	if passphrase == "" {
		return "", errors.New("the passphrase is empty; for a backup that is not encrypted, give --unencrypted")
	}
	again, err := askPassphrase(ctx, env, "Repeat the passphrase: ")
	if err == nil && again != passphrase {
		err = errors.New("the passphrases differ; no backup was made")
	}
	return passphrase, err
}

func askPassphrase(ctx context.Context, env *command.Env, question string) (string, error) {
	fd, ok := env.StdinTerminal()
	if !ok {
		return "", errors.New("there is no terminal to ask for a passphrase")
	}
	echoing, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	// An interrupt leaves the read, which would have done this, unfinished.
	defer func() { _ = term.Restore(fd, echoing) }()
	_, _ = io.WriteString(env.Stderr, question)
	passphrase, err := command.Interruptibly(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	_, _ = io.WriteString(env.Stderr, "\n")
	return string(passphrase), err
}
