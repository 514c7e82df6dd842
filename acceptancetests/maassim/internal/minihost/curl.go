package minihost

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

const (
	downloadTimeout = 10 * time.Minute
	// httpFailure is curl's exit status for an error reply under --fail.
	httpFailure = 22
)

// These options make no difference on loopback. Each has its short form, if any.
var (
	ignoredSwitches = map[string]string{
		"silent": "s", "show-error": "S", "location": "L", "globoff": "g", "disable": "q",
		"retry-connrefused": "", "retry-all-errors": "", "tlsv1.2": "", "tlsv1.3": "",
	}
	ignoredValues = map[string]string{
		"max-time": "m", "connect-timeout": "", "retry": "", "retry-delay": "", "noproxy": "", "proto": "", "speed-limit": "", "speed-time": "",
	}
)

var connectTo = regexp.MustCompile(`^[^:]*:\d*:(.+:\d+)$`)

// download is as much of a curl command as fetching an agent needs.
type download struct {
	in                          invocation
	url, output, caFile, target string
	header                      http.Header
	fail                        bool
}

// curl stands in on a host that has none. It refuses options that it does not know.
func curl(ctx context.Context, in invocation, stdout io.Writer) error {
	d := &download{in: in, header: http.Header{}}
	if err := d.parse(in.args); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	body, err := d.fetch(ctx)
	if err != nil {
		return err
	}
	if d.output != "" && d.output != "-" {
		return os.WriteFile(in.path(d.output), body, 0o644)
	}
	_, err = stdout.Write(body)
	return err
}

func (d *download) parse(args []string) error {
	flags := pflag.NewFlagSet("curl", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVarP(&d.fail, "fail", "f", false, "")
	flags.StringVarP(&d.output, "output", "o", "", "")
	flags.StringVar(&d.caFile, "cacert", "", "")
	flags.Func("connect-to", "", d.setTarget)
	flags.FuncP("header", "H", "", d.addHeaders)
	for name, short := range ignoredSwitches {
		flags.BoolP(name, short, false, "")
	}
	for name, short := range ignoredValues {
		flags.StringP(name, short, "", "")
	}
	err := flags.Parse(args)
	d.url = flags.Arg(0)
	return err
}

func (d *download) setTarget(value string) error {
	parts := connectTo.FindStringSubmatch(value)
	if parts == nil {
		return errors.New("it is not HOST:PORT:HOST:PORT")
	}
	d.target = parts[1]
	return nil
}

// addHeaders takes one header, or "@" and a file of them.
func (d *download) addHeaders(value string) error {
	if file, ok := strings.CutPrefix(value, "@"); ok {
		text, err := os.ReadFile(d.in.path(file))
		if err != nil {
			return err
		}
		value = string(text)
	}
	for line := range strings.Lines(value) {
		if key, text, ok := strings.Cut(line, ":"); ok {
			d.header.Add(key, strings.TrimSpace(text))
		}
	}
	return nil
}

func (d *download) fetch(ctx context.Context) ([]byte, error) {
	transport := &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{MinVersion: tls.VersionTLS12},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if d.target != "" {
				address = d.target
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	if d.caFile != "" {
		ca, err := os.ReadFile(d.in.path(d.caFile))
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(ca)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = d.header
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if d.fail && response.StatusCode >= http.StatusBadRequest {
		return nil, exitError{httpFailure, fmt.Errorf("the requested URL returned error: %d", response.StatusCode)}
	}
	return io.ReadAll(response.Body)
}
