package enrol

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/muster-ha/muster/internal/manualcloud"
)

// plainAlgorithms leaves out certificates, which expire: the cluster pins one key for good.
var plainAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
}

func algorithmsFor(key ssh.PublicKey) []string {
	if key.Type() == ssh.KeyAlgoRSA {
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	return []string{key.Type()}
}

// Meet learns a host's key, without logging in. It fails if the known hosts have
// only other keys under the target's name and its aliases. If they have none,
// the host is not known, and the caller must not use it unless someone accepts its key.
func Meet(ctx context.Context, access Access, target manualcloud.Target, aliases ...string) (_ *Host, known bool, err error) {
	files := slices.DeleteFunc(slices.Clone(access.KnownHosts), func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, os.ErrNotExist)
	})
	callback, err := knownhosts.New(files...)
	if err != nil {
		return nil, false, err
	}
	check := func(key ssh.PublicKey) error {
		others := &knownhosts.KeyError{}
		for _, name := range append([]string{target.Name}, aliases...) {
			// The name decides; the library wants an address only to fall back on.
			err := callback(net.JoinHostPort(name, target.Port), &net.TCPAddr{}, key)
			mismatch, isMismatch := errors.AsType[*knownhosts.KeyError](err)
			if !isMismatch {
				return err
			}
			others.Want = append(others.Want, mismatch.Want...)
		}
		return others
	}
	preferred, err := knownAlgorithms(check)
	if err != nil {
		return nil, false, err
	}
	key, err := fetchKey(ctx, target, append(preferred, plainAlgorithms...))
	if err != nil {
		return nil, false, err
	}
	err = check(key)
	switch mismatch, isMismatch := errors.AsType[*knownhosts.KeyError](err); {
	case err == nil:
	case !isMismatch:
		return nil, false, fmt.Errorf("the host key of %s: %w", target.Name, err)
	case len(mismatch.Want) > 0:
		return nil, false, fmt.Errorf("the host key of %s is %s, not the one at %s:%d; if the host was reinstalled, remove that line",
			target.Name, ssh.FingerprintSHA256(key), mismatch.Want[0].Filename, mismatch.Want[0].Line)
	}
	return &Host{Host: manualcloud.Host{Target: target, Key: manualcloud.KeyText(key)}, key: key, access: access}, err == nil, nil
}

// knownAlgorithms returns those of the keys on file for a host. The library
// lists them only in its complaint about another key.
func knownAlgorithms(check func(ssh.PublicKey) error) ([]string, error) {
	other, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil, err
	}
	var algorithms []string
	if mismatch, isMismatch := errors.AsType[*knownhosts.KeyError](check(other)); isMismatch {
		for _, known := range mismatch.Want {
			algorithms = append(algorithms, algorithmsFor(known.Key)...)
		}
	}
	return algorithms, nil
}

// fetchKey hangs up before logging in, so that no question keeps the host waiting.
func fetchKey(ctx context.Context, target manualcloud.Target, algorithms []string) (ssh.PublicKey, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	shown := make(chan ssh.PublicKey, 1)
	_, err := dial(ctx, target, &ssh.ClientConfig{
		HostKeyAlgorithms: algorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			shown <- key
			return errors.New("only the host key was wanted")
		},
	})
	select {
	case key := <-shown:
		return key, nil
	default:
		return nil, err
	}
}
