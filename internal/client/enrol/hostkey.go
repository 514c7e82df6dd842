package enrol

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"slices"

	"github.com/juju/errors"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/muster-ha/muster/internal/provision/manualcloud"
)

// plainAlgorithms leaves out certificates, which expire: the cluster pins one key for good.
var plainAlgorithms = []string{
	ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
}

var certificateAlgorithms = []string{
	ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
}

func algorithmsFor(key ssh.PublicKey) []string {
	if key.Type() == ssh.KeyAlgoRSA {
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	}
	return []string{key.Type()}
}

// Meet learns a host's key, without logging in. The host is known if the known
// hosts have that key under the target's name or an alias, or have the authority
// that certifies it. Meet fails if they have only other keys, or have revoked
// this one. The caller must not use an unknown host unless someone accepts its key.
func Meet(ctx context.Context, access Access, target manualcloud.Target, aliases ...string) (_ *Host, known bool, err error) {
	onFile, err := lookUp(access.KnownHosts, append([]string{target.Name}, aliases...), target.Port)
	if err != nil {
		return nil, false, err
	}
	key, err := certifiedKey(ctx, target, onFile)
	if known = key != nil; !known && err == nil {
		key, known, err = plainKey(ctx, target, onFile)
	}
	if err != nil {
		return nil, false, err
	}
	return &Host{Host: manualcloud.Host{Target: target, Key: manualcloud.KeyText(key)}, key: key, access: access}, known, nil
}

// certifiedKey returns the key in the host's certificate, or nil if no authority
// vouches for one. As with ssh, the host is then judged by its plain key.
func certifiedKey(ctx context.Context, target manualcloud.Target, onFile knownHost) (ssh.PublicKey, error) {
	if !onFile.certified {
		return nil, nil
	}
	shown, err := fetchKey(ctx, target, slices.Concat(certificateAlgorithms, plainAlgorithms))
	certificate, isCertificate := shown.(*ssh.Certificate)
	if !isCertificate {
		return nil, err
	}
	err = cmp.Or(onFile.refuseRevoked("the host key", certificate.Key), onFile.refuseRevoked("the certificate authority", certificate.SignatureKey))
	if err != nil || !onFile.vouchesFor(certificate) {
		return nil, err
	}
	return certificate.Key, nil
}

func plainKey(ctx context.Context, target manualcloud.Target, onFile knownHost) (key ssh.PublicKey, known bool, err error) {
	var preferred []string
	for _, line := range onFile.keys {
		preferred = append(preferred, algorithmsFor(line.Key)...)
	}
	if key, err = fetchKey(ctx, target, append(preferred, plainAlgorithms...)); err != nil {
		return nil, false, err
	}
	if err := onFile.refuseRevoked("the host key", key); err != nil {
		return nil, false, err
	}
	known = slices.ContainsFunc(onFile.keys, func(line knownhosts.KnownKey) bool { return bytes.Equal(line.Key.Marshal(), key.Marshal()) })
	if !known && len(onFile.keys) > 0 {
		return nil, false, errors.Errorf("the host key of %s is %s, not the one at %s:%d; if the host was reinstalled, remove that line",
			target.Name, ssh.FingerprintSHA256(key), onFile.keys[0].Filename, onFile.keys[0].Line)
	}
	return key, known, nil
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
