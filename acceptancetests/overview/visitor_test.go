package overview

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/muster-ha/muster/acceptancetests/harness"
)

// visitor does with a dashboard what a browser would.
type visitor struct {
	origin string
	// cookie and key are empty until it has been let in.
	cookie, key string
}

// answer is a response that has been read.
type answer struct {
	status int
	header http.Header
	body   string
}

// open makes a request, and follows no redirect. With a form it is a POST. The headers are names and values in turn.
func (v visitor) open(ctx context.Context, t *testing.T, path string, form url.Values, headers ...string) *http.Response {
	t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, v.origin+path, strings.NewReader(form.Encode()))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Cookie", v.cookie)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	if policy := response.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("%s %s has the content security policy %q", method, path, policy)
	}
	return response
}

func (v visitor) ask(t *testing.T, path string, form url.Values, headers ...string) answer {
	t.Helper()
	response := v.open(harness.Context(t), t, path, form, headers...)
	body, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(body)}
}

// enter opens a URL with a token, and checks what that is traded for.
func enter(t *testing.T, entrance string) visitor {
	t.Helper()
	origin, token, _ := strings.Cut(entrance, "/?token=")
	got := visitor{origin: origin}.ask(t, "/?token="+token, nil)
	cookie, err := http.ParseSetCookie(got.header.Get("Set-Cookie"))
	key, leadsHome := strings.CutPrefix(got.header.Get("Location"), "/#key=")
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || got.status != http.StatusSeeOther ||
		!leadsHome || strings.Contains(key+cookie.Value, token) {
		t.Fatalf("the token was answered with %+v", got)
	}
	return visitor{origin, cookie.Name + "=" + cookie.Value, key}
}

// addMachine sends the form, and returns the path of the run.
func (v visitor) addMachine(t *testing.T, label string) string {
	t.Helper()
	got := v.ask(t, addMachinePath, url.Values{"key": {v.key}, "label": {label}}, "Origin", v.origin, "Sec-Fetch-Site", "same-origin")
	if got.status != http.StatusSeeOther {
		t.Fatalf("the form was answered with %+v", got)
	}
	return got.header.Get("Location")
}

// watch keeps a page open until the test ends. Its result waits for a version that has some text, and returns that.
func (v visitor) watch(t *testing.T, path string) func(want string) string {
	t.Helper()
	response := v.open(harness.Context(t), t, path, nil, "Accept", "text/event-stream")
	t.Cleanup(func() { _ = response.Body.Close() })
	events, page := bufio.NewReader(response.Body), ""
	return func(want string) string {
		t.Helper()
		for !strings.Contains(page, want) {
			line, err := events.ReadString('\n')
			if data, isData := strings.CutPrefix(line, "data: "); err == nil && isData && data != "\"\"\n" {
				err = json.Unmarshal([]byte(data), &page)
			}
			if err != nil {
				t.Fatalf("waiting for %q in %s: %v\n%s", want, path, err, page)
			}
		}
		return page
	}
}
