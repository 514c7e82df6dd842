package api

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/sshkeys"
)

// What an agent can have stored as its host keys.
const maxHostKeys, maxHostKeySize = 16, 4 << 10

// keysDigest stands for a model's keys in each agent's assignment, of which
// a controller keeps thousands.
func keysDigest(model config.Values) string {
	sum := sha256.Sum256([]byte(model[sshkeys.ConfigKey]))
	return hex.EncodeToString(sum[:16])
}

func (s *SSHService) ListSSHKeys(ctx context.Context, request *musterv1.ListSSHKeysRequest) (*musterv1.ListSSHKeysResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	ring := setting.KeyRing()
	keys := lists.Map(ring.Keys, describeKey)
	for _, key := range keys {
		key.Owners = domain.Strings(ring.Owners[key.GetFingerprint()])
	}
	return &musterv1.ListSSHKeysResponse{Keys: keys}, err
}

func (s *SSHService) ChangeSSHKeys(ctx context.Context, request *musterv1.ChangeSSHKeysRequest) (*musterv1.ChangeSSHKeysResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	add, err := config.Model(nil).Validate(config.Values{sshkeys.ConfigKey: strings.Join(request.GetAdd(), "\n")})
	if err != nil {
		return nil, invalid(err)
	}
	change := store.ChangeSSHKeys{Model: setting.Model.UUID, Add: sshkeys.List(add[sshkeys.ConfigKey])}
	if change.For, err = s.keyOwner(ctx, request.GetUser()); err != nil {
		return nil, err
	}
	for _, name := range request.GetRemove() {
		if strings.Contains(name, "PRIVATE KEY-----") {
			return nil, domain.NotValidf("this is a private key; name the key by its fingerprint or comment")
		}
		if key, err := sshkeys.Parse(name); err == nil {
			name = key.Fingerprint
		}
		change.Remove = append(change.Remove, name)
	}
	if len(change.Add)+len(change.Remove) == 0 {
		return nil, domain.NotValidf("no key given")
	}
	changes, err := write(ctx, s.Writer, change)
	return &musterv1.ChangeSSHKeysResponse{
		Added: lists.Map(changes.Added, describeKey), Removed: lists.Map(changes.Removed, describeKey), Present: lists.Map(changes.Present, describeKey),
	}, err
}

// keyOwner checks the name of the user whom keys are added for, which may be "".
func (s *SSHService) keyOwner(ctx context.Context, name string) (domain.UserName, error) {
	if name == "" {
		return "", nil
	}
	if err := s.Store.View(ctx, store.Reader.CheckKeyOwners); err != nil {
		return "", err
	}
	return domain.ParseUserName(name)
}

func describeKey(key sshkeys.Key) *musterv1.SSHKey {
	return &musterv1.SSHKey{Line: key.Line, Fingerprint: key.Fingerprint, Comment: key.Comment}
}

func (s *SSHService) SyncLogin(ctx context.Context, request *musterv1.SyncLoginRequest) (*musterv1.SyncLoginResponse, error) {
	hostKeys, err := parseHostKeys(request.GetHostKeys())
	if err != nil {
		return nil, err
	}
	agent := CallerOf(ctx)
	read := func(r store.Reader) (login, error) { return loginOf(r, agent.Machine) }
	known, err := store.Read(ctx, s.Store, read)
	// This replica may be behind the one that sent the assignment.
	if err == nil && keysDigest(known.model) != request.GetAuthorizedKeysDigest() {
		if err = s.Replica.Sync(ctx); err == nil {
			known, err = store.Read(ctx, s.Store, read)
		}
	}
	if err == nil && !slices.Equal(hostKeys, known.hostKeys) {
		_, err = store.Do(ctx, s.Replica, store.ReportHostKeys{Claim: agent.Claim, Keys: hostKeys})
	}
	return &musterv1.SyncLoginResponse{
		User: known.user, AuthorizedKeys: sshkeys.Lines(sshkeys.List(known.model[sshkeys.ConfigKey])), AuthorizedKeysDigest: keysDigest(known.model),
	}, err
}

// parseHostKeys keeps nothing but the keys themselves, which end up in known_hosts.
func parseHostKeys(lines []string) ([]string, error) {
	if len(lines) > maxHostKeys {
		return nil, domain.NotValidf("a machine may have %d host keys, and not %d", maxHostKeys, len(lines))
	}
	var keys []string
	for i, line := range lines {
		key, err := sshkeys.Bare(line)
		if err != nil || len(key) > maxHostKeySize {
			return nil, domain.NotValidf("host key %d is not an SSH public key of at most %d bytes", i+1, maxHostKeySize)
		}
		keys = append(keys, key)
	}
	return keys, nil
}
