//go:build browser

package browser

import (
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/muster-ha/muster/acceptancetests/harness"
	"github.com/muster-ha/muster/acceptancetests/internal/browser"
)

var screenshots = flag.String("screenshots", "", "save each view in this `folder`: light, dark and at a phone's width")

//go:embed testdata/eyes.js
var eyes string

// part is some of the page that a tab shows. Its methods wait until they can do what they say.
type part struct {
	tab         *browser.Tab
	css, having string
}

// in returns the first element of the page that matches a selector, and shows some text.
func (p part) in(css, having string) part { return part{p.tab, css, having} }

func (p part) row(having string) part { return p.in("tbody tr", having) }

func (p part) heading() part { return p.in("#heading", "") }

// call returns the expression that calls one of the functions of eyes.js.
func (p part) call(t *testing.T, function string, args ...any) string {
	list := func(values ...any) string {
		encoded, err := json.Marshal(append([]any{}, values...))
		must(t, err)
		return string(encoded)
	}
	return fmt.Sprintf("(%s)(...%s).%s(...%s)", eyes, list(p.css, p.having), function, list(args...))
}

// ask makes a call until it does not throw.
func ask[T any](t *testing.T, p part, function string, args ...any) (answer T) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s%q", function, args), func() (err error) {
		answer, err = browser.Try[T](p.tab, p.call(t, function, args...))
		return err
	})
	return answer
}

func (p part) sees(t *testing.T, texts ...string) {
	t.Helper()
	ask[bool](t, p, "sees", texts)
}

func (p part) lacks(t *testing.T, texts ...string) {
	t.Helper()
	ask[bool](t, p, "lacks", texts)
}

// lists waits until the visible elements that match a selector have exactly these texts, in order.
func (p part) lists(t *testing.T, css string, texts ...string) {
	t.Helper()
	ask[bool](t, p, "lists", css, append([]string{}, texts...))
}

// holds waits until the field with a label has a value. That of a box is "true" or "false".
func (p part) holds(t *testing.T, label, value string) {
	t.Helper()
	ask[bool](t, p, "holds", label, value)
}

type point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// click clicks the field with a label, or else the first link or button with that text.
func (p part) click(t *testing.T, name string) {
	t.Helper()
	harness.Eventually(t, "a click on "+name, func() error {
		at := ask[point](t, p, "aim", name)
		p.tab.Do(t, chromedp.MouseClickXY(at.X, at.Y))
		var hit string
		// This fails while one document replaces another.
		harness.Eventually(t, "the page to answer", func() (err error) {
			hit, err = browser.Try[string](p.tab, "sessionStorage.hit")
			return err
		})
		if hit == "" {
			return errors.New("it moved")
		}
		return nil
	})
}

// follow is click for what leads to another document, and waits for that.
func (p part) follow(t *testing.T, name string) {
	t.Helper()
	p.leave(t, func() { p.click(t, name) })
}

func (p part) leave(t *testing.T, act func()) {
	t.Helper()
	p.tab.WaitUntil(t, `document.readyState === "complete" && (document.left = true)`)
	act()
	p.tab.WaitUntil(t, `document.readyState === "complete" && !document.left`)
}

func (p part) press(t *testing.T, keys string, held ...chromedp.Modifier) {
	t.Helper()
	p.tab.Do(t, chromedp.KeyEvent(keys, chromedp.KeyModifiers(held...)))
}

// fill types over what the field with a label holds.
func (p part) fill(t *testing.T, label, text string) {
	t.Helper()
	p.click(t, label)
	p.press(t, "a", kb.ModifierCtrl)
	p.press(t, kb.Backspace+text)
}

type focus struct {
	Name   string `json:"name"`
	Ringed bool   `json:"ringed"`
}

// tabTo presses Tab until a control has the focus, which it must show.
func (p part) tabTo(t *testing.T, name string, held ...chromedp.Modifier) {
	t.Helper()
	var passed []string
	for range 100 {
		p.press(t, kb.Tab, held...)
		now := ask[focus](t, p, "focused")
		if now.Name == name {
			equal(t, "whether "+name+" shows its focus", now.Ringed, true)
			return
		}
		passed = append(passed, now.Name)
	}
	t.Fatalf("Tab does not reach %q, only %s", name, strings.Join(passed, "; "))
}

// mark returns a function that fails if the document has been loaded again since.
func (p part) mark(t *testing.T) (check func()) {
	t.Helper()
	p.tab.WaitUntil(t, `document.readyState === "complete" && (document.marked = true)`)
	return func() {
		t.Helper()
		equal(t, "whether it is the same document", browser.Eval[bool](t, p.tab, "document.marked === true"), true)
	}
}

// inspect checks what must hold for every view, in both schemes and at both widths.
func (p part) inspect(t *testing.T, view string) {
	t.Helper()
	p.lists(t, "#injected, [aria-busy]")
	for _, look := range []struct {
		name   string
		scheme browser.Scheme
		width  int64
	}{{"phone", browser.Light, browser.Phone}, {"dark", browser.Dark, browser.Desktop}, {"light", browser.Light, browser.Desktop}} {
		p.tab.Prefer(t, look.scheme)
		p.tab.Resize(t, look.width)
		p.tab.WaitUntil(t, fmt.Sprint("innerWidth === ", look.width))
		ask[bool](t, p, "isIn", look.scheme)
		if *screenshots != "" {
			must(t, os.MkdirAll(*screenshots, 0o755))
			p.tab.Screenshot(t, filepath.Join(*screenshots, view+"-"+look.name+".png"))
		}
		ask[bool](t, p, "fitsTheWidth")
	}
}
