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
	"slices"
	"strings"
	"time"
)

const (
	downloadTimeout = 10 * time.Minute
	// httpFailure is curl's exit status for an error reply under --fail.
	httpFailure = 22
)

var (
	shortCurlOptions = map[rune]string{
		'H': "header", 'K': "config", 'o': "output", 'f': "fail", 's': "silent", 'S': "show-error",
		'L': "location", 'm': "max-time", 'g': "globoff", 'q': "disable",
	}
	curlSwitches = []string{"fail", "silent", "show-error", "location", "globoff", "disable", "retry-connrefused", "retry-all-errors", "tlsv1.2", "tlsv1.3"}
	// curlIgnored take a value that makes no difference on loopback.
	curlIgnored = []string{"max-time", "connect-timeout", "retry", "retry-delay", "noproxy", "proto", "speed-limit", "speed-time"}

	curlConfigLine = regexp.MustCompile(`^(?:--)?([\w.-]+)\s*[=:]?\s*(.*)$`)
	connectTo      = regexp.MustCompile(`^[^:]*:\d*:(.+:\d+)$`)
)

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
	for ; len(args) > 0; args = args[1:] {
		var names []string
		switch arg := args[0]; {
		case strings.HasPrefix(arg, "--"):
			names = []string{arg[2:]}
		case strings.HasPrefix(arg, "-"):
			for _, letter := range arg[1:] {
				name, known := shortCurlOptions[letter]
				if !known {
					return fmt.Errorf("option -%c is not simulated", letter)
				}
				names = append(names, name)
			}
		default:
			d.url = arg
		}
		for _, name := range names {
			if slices.Contains(curlSwitches, name) {
				d.fail = d.fail || name == "fail"
				continue
			}
			if args = args[1:]; len(args) == 0 {
				return fmt.Errorf("option --%s needs a value", name)
			}
			if err := d.set(name, args[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *download) set(name, value string) error {
	switch name {
	case "url":
		d.url = value
	case "output":
		d.output = value
	case "cacert":
		d.caFile = value
	case "connect-to":
		parts := connectTo.FindStringSubmatch(value)
		if parts == nil {
			return fmt.Errorf("--connect-to %q is not HOST:PORT:HOST:PORT", value)
		}
		d.target = parts[1]
	case "header":
		if file, ok := strings.CutPrefix(value, "@"); ok {
			return d.eachLine(file, func(line string) error { return d.set(name, line) })
		}
		key, text, _ := strings.Cut(value, ":")
		d.header.Add(key, strings.TrimSpace(text))
	case "config":
		return d.eachLine(value, func(line string) error {
			parts := curlConfigLine.FindStringSubmatch(line)
			if parts == nil {
				return errors.New("unreadable line in config file")
			}
			words, err := splitWords(parts[2])
			if err != nil {
				return err
			}
			return d.parse(append([]string{"--" + parts[1]}, words...))
		})
	default:
		if !slices.Contains(curlIgnored, name) {
			return fmt.Errorf("option --%s is not simulated", name)
		}
	}
	return nil
}

func (d *download) eachLine(file string, use func(string) error) error {
	text, err := os.ReadFile(d.in.path(file))
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); err == nil && line != "" && line[0] != '#' {
			err = use(line)
		}
	}
	return err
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
