package records

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/agent/api"
)

// laptop is a client with files of its own.
type laptop struct{ home, data string }

func newLaptop(t *testing.T) laptop {
	home := t.TempDir()
	return laptop{home, filepath.Join(home, "data")}
}

// output can be read while it is being written.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(more []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(more)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) await(t *testing.T, part string) {
	t.Helper()
	harness.Eventually(t, "output with "+part, func() error { return holds(o.String(), part) })
}

type running struct {
	*exec.Cmd
	stdout, stderr output
}

func (l laptop) command(t *testing.T, program string, args ...string) *running {
	r := &running{Cmd: exec.CommandContext(harness.Context(t), harness.Binary(t, program), args...)}
	r.Env = []string{"HOME=" + l.home, "MUSTER_DATA=" + l.data}
	r.Stdout, r.Stderr = &r.stdout, &r.stderr
	return r
}

func (l laptop) start(t *testing.T, program, input string, args ...string) *running {
	t.Helper()
	r := l.command(t, program, args...)
	r.Stdin = strings.NewReader(input)
	return r.start(t)
}

func (r *running) start(t *testing.T) *running {
	t.Helper()
	if err := r.Start(); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *running) result() harness.Result {
	_ = r.Wait() // The exit code says how it ended.
	return harness.Result{Args: r.Args[1:], Stdout: r.stdout.String(), Stderr: r.stderr.String(), Code: r.ProcessState.ExitCode()}
}

func (l laptop) run(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return l.start(t, "muster", "", args...).result()
}

func (l laptop) register(t *testing.T, token string, flags ...string) harness.Result {
	t.Helper()
	return l.start(t, "muster", token, append([]string{"register"}, flags...)...).result()
}

// succeeded checks that a command did, and that its output has each part.
func succeeded(t *testing.T, result harness.Result, parts ...string) harness.Result {
	t.Helper()
	return ended(t, result, true, parts)
}

func failed(t *testing.T, result harness.Result, parts ...string) harness.Result {
	t.Helper()
	return ended(t, result, false, parts)
}

func ended(t *testing.T, result harness.Result, well bool, parts []string) harness.Result {
	t.Helper()
	if (result.Code == 0) != well || result.Code < 0 {
		t.Fatalf("want success to be %t:\n%s", well, result)
	}
	for _, part := range parts {
		if !strings.Contains(result.Output(), part) {
			t.Fatalf("want %q in:\n%s", part, result)
		}
	}
	return result
}

func holds(text, part string) error {
	if !strings.Contains(text, part) {
		return fmt.Errorf("no %q in:\n%s", part, text)
	}
	return nil
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// asAgent returns a client with a machine's certificate, which starts with one controller.
func asAgent(t *testing.T, node harness.Node, address string) *api.Client {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(node.Dir, "agent.json"))
	if err != nil {
		t.Fatal(err)
	}
	config := decode[struct {
		CACert           string `json:"ca-cert"`
		Key, Certificate string
	}](t, string(content))
	client, err := api.New(api.Config{Addresses: []string{address}, CACert: config.CACert, Certificate: func() (*tls.Certificate, error) {
		certificate, err := tls.X509KeyPair([]byte(config.Certificate), []byte(config.Key))
		return &certificate, err
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}
