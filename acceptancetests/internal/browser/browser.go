//go:build browser || bench

// Package browser drives the dashboard in a headless Chromium, with real clicks and keys.
//
//	dashboard := browser.StartDashboard(t, c.Sandbox)
//	tab := browser.Start(t)
//	tab.Open(t, dashboard.URL)
//	tab.WaitUntil(t, `document.title.includes("Overview")`)
package browser

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// callTimeout ends a call that the browser does not answer.
const callTimeout = 2 * time.Minute

// The widths of a window, in CSS pixels.
const (
	Desktop = 1280
	Phone   = 390
)

// Tab is the only tab of a browser.
type Tab struct {
	// Context is for chromedp's own functions.
	Context context.Context

	// heard has the text of each of the console's messages as a key.
	heard      sync.Map
	mu         sync.Mutex
	complaints []string
}

// Start runs the chromium on PATH, with a new profile, until the test ends.
func Start(t testing.TB) *Tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; install Chromium, as with \"apt-get install chromium\"", err)
	}
	// The defaults turn off background networking and sync, and make a profile that is removed afterwards.
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("disable-smooth-scrolling", true),
		// Chromium does not start as root with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	allocator, endBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, endTab := chromedp.NewContext(allocator)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		endTab()
		endBrowser()
		listening.Wait()
	})
	// The browser lasts as long as the context of the first call, so that has no deadline.
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting %s: %v", program, err)
	}
	tab, console := &Tab{Context: ctx}, chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			tab.mu.Lock()
			if message.IsException() || message.Type == chromedp.ConsoleError || message.Type == chromedp.ConsoleWarning {
				tab.complaints = append(tab.complaints, fmt.Sprintf("%s (%s)", message, message.URL))
			}
			tab.mu.Unlock()
			tab.heard.Store(message.Text, true)
		}
	})
	tab.Resize(t, Desktop)
	return tab
}

// Complaints returns the console's errors and warnings since the last call. They include
// uncaught exceptions, failed requests, and whatever the Content-Security-Policy has stopped.
func (b *Tab) Complaints(t testing.TB) (complaints []string) {
	t.Helper()
	// Messages arrive in order, so once this one has, all the earlier ones have.
	last := rand.Text()
	Eval[bool](t, b, fmt.Sprintf("console.debug(%q), true", last))
	harness.Eventually(t, "the console's messages", func() error {
		if _, heard := b.heard.Load(last); !heard {
			return errors.New("the last has not arrived")
		}
		return nil
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	complaints, b.complaints = b.complaints, nil
	return complaints
}

func run[T any](b *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.Context, callTimeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Do runs chromedp's actions, and ends the test if one fails.
func (b *Tab) Do(t testing.TB, steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if _, err := run(b, chromedp.Steps(steps...)); err != nil {
		t.Fatal(err)
	}
}

// Open goes to a URL, and waits until its page has loaded.
func (b *Tab) Open(t testing.TB, url string) {
	t.Helper()
	b.Do(t, chromedp.Navigate(url))
}

// Try returns the value of a JavaScript expression, or of the promise that it gives.
func Try[T any](b *Tab, expression string) (T, error) {
	return run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Eval is Try, and ends the test if the expression throws.
func Eval[T any](t testing.TB, b *Tab, expression string) T {
	t.Helper()
	value, err := Try[T](b, expression)
	if err != nil {
		t.Fatalf("evaluating %s: %v", expression, err)
	}
	return value
}

// WaitUntil waits until a JavaScript expression is truthy. It may throw meanwhile.
func (b *Tab) WaitUntil(t testing.TB, expression string) {
	t.Helper()
	harness.Eventually(t, expression, func() error {
		holds, err := Try[bool](b, "Boolean(("+expression+"))")
		if err == nil && !holds {
			return errors.New("it is false")
		}
		return err
	})
}

// Resize gives the window a width.
func (b *Tab) Resize(t testing.TB, width int64) {
	t.Helper()
	b.Do(t, chromedp.EmulateViewport(width, 800))
}

// Scheme is a value of the media feature prefers-color-scheme.
type Scheme string

// The schemes.
const (
	Light Scheme = "light"
	Dark  Scheme = "dark"
)

// Prefer sets the user's colour scheme.
func (b *Tab) Prefer(t testing.TB, scheme Scheme) {
	t.Helper()
	b.Do(t, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: string(scheme)}},
		})
		return err
	}))
}

// Screenshot saves the whole page as a PNG file.
func (b *Tab) Screenshot(t testing.TB, path string) {
	t.Helper()
	const lossless = 100
	image, err := run(b, chromedp.FullScreenshot(lossless))
	if err == nil {
		err = os.WriteFile(path, image, 0o644)
	}
	if err != nil {
		t.Fatalf("saving a screenshot: %v", err)
	}
}
