package userdata

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/plugins"
)

// Download says how a machine fetches the agent from a controller.
type Download struct {
	// Addresses are tried in turn, over and over, until one serves the agent.
	Addresses []netip.AddrPort
	// ServerName is the name in the controllers' certificates.
	ServerName string
	// CACert is PEM.
	CACert string
	Token  string
	// SHA256 is the agent's checksum, in lowercase hexadecimal.
	SHA256 string
}

const (
	downloadName = "download.sh"
	caName       = "download-ca.pem"
	headerName   = "download-header"
)

const downloadScript = `#!/bin/sh
# Fetches the muster agent from a controller, and keeps trying until it has it
# or, if there is an argument, until it has tried them all that many times.
set -eu
umask 077
name=%s
sum=%s
agent=` + agentPath + `
ca=` + plugins.AgentDir + "/" + caName + `
header=` + plugins.AgentDir + "/" + headerName + `

intact() {
	[ -f "$1" ] && [ "$(sha256sum < "$1")" = "$sum  -" ]
}

fetch() {
	curl --disable --fail --silent --show-error --globoff --noproxy '*' \
		--connect-timeout 10 --speed-limit 1024 --speed-time 60 \
		--cacert "$ca" --header "@$header" --connect-to "$name:$2:$1:$2" \
		--output "$agent.part" "https://$name:$2/binaries/$sum" || {
		echo "muster: cannot fetch the agent from $1:$2" >&2
		return 1
	}
	intact "$agent.part" || {
		echo "muster: the agent from $1:$2 has the wrong checksum" >&2
		return 1
	}
}

if ! intact "$agent"; then
	command -v curl > /dev/null || {
		echo "muster: cannot fetch the agent: this image has no curl" >&2
		exit 1
	}
	pause=1 rounds=0
	until %s; do
		rounds=$((rounds + 1))
		[ "$rounds" != "${1:-}" ] || exit 1
		sleep "$pause"
		[ "$pause" -ge 16 ] || pause=$((pause * 2))
	done
	chmod 700 "$agent.part"
	sync "$agent.part"
	mv -f "$agent.part" "$agent"
fi
rm -f "$header" "$ca"
`

var (
	serverName = regexp.MustCompile(`^\w[\w.-]*$`)
	checksum   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	token      = regexp.MustCompile(`^[!-~]+$`)
)

func (d *Download) files() ([]plugins.File, error) {
	switch {
	case len(d.Addresses) == 0:
		return nil, errors.New("no controller has an address to fetch the agent from")
	case !serverName.MatchString(d.ServerName):
		return nil, errors.Errorf("the controllers' name %q is not a host name", d.ServerName)
	case !checksum.MatchString(d.SHA256):
		return nil, errors.Errorf("the agent's checksum %q is not a SHA-256", d.SHA256)
	case !token.MatchString(d.Token):
		return nil, errors.New("the download token is empty, or cannot go in an HTTP header")
	case d.CACert == "":
		return nil, errors.New("there is no CA certificate to check the controllers against")
	}
	var tries []string
	for _, address := range d.Addresses {
		if !address.IsValid() || address.Port() == 0 {
			return nil, errors.Errorf("controller address %q is incomplete", address)
		}
		// A zone names one of the controller's interfaces, not the machine's.
		ip := address.Addr().Unmap().WithZone("")
		host := ip.String()
		if ip.Is6() {
			host = "[" + host + "]"
		}
		tries = append(tries, fmt.Sprintf("fetch %s %d", Quote(host), address.Port()))
	}
	return []plugins.File{
		{Name: caName, Content: []byte(d.CACert)},
		{Name: headerName, Content: []byte("Authorization: Bearer " + d.Token + "\n")},
		{Name: downloadName, Mode: 0o700, Content: fmt.Appendf(nil, downloadScript, d.ServerName, d.SHA256, strings.Join(tries, " || "))},
	}, nil
}
