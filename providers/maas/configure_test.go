package maas

import (
	"bytes"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/muster-ha/muster/plugins"
)

func wantError(t *testing.T, err error, kind plugins.Kind, text string) {
	t.Helper()
	if plugins.KindOf(err) != kind || err != nil && !strings.Contains(err.Error(), text) {
		t.Fatalf("got %q error %v; want %q error saying %q", plugins.KindOf(err), err, kind, text)
	}
	if err != nil {
		wantNoKey(t, err.Error())
	}
}

func wantNoKey(t *testing.T, text string) {
	t.Helper()
	for part := range strings.SplitSeq(testKey, ":") {
		if strings.Contains(text, part) {
			t.Fatalf("part of the key is in %q", text)
		}
	}
}

func TestConfigureNamesWhatIsWrong(t *testing.T) {
	version := recorded(t, "01-version")
	later := map[string]string{"Date": time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}
	for name, c := range map[string]struct {
		replies script
		kind    plugins.Kind
		text    string
	}{
		"3.3":             {},
		"3.10":            {replies: script{"version": {version.with("version", "3.10.0~beta1")}}},
		"4.0":             {replies: script{"version": {version.with("version", "4.0.0")}}},
		"3.2":             {script{"version": {version.with("version", "3.2.11")}}, plugins.Invalid, "3.3 or later"},
		"no version":      {script{"version": {version.with("version", "")}}, plugins.Invalid, "3.3 or later"},
		"wrong path":      {script{"version": {{Status: 404, Body: "<html>"}}}, plugins.Invalid, "not a MAAS API"},
		"web page":        {script{"version": {{Status: 200, Body: "<html>"}}}, plugins.Invalid, "not a MAAS API"},
		"other API":       {script{"version": {{Status: 200, Body: "{}"}}}, plugins.Invalid, "not a MAAS API"},
		"redirect":        {script{"version": {{302, map[string]string{"Location": "/new/"}, ""}}}, plugins.Invalid, "moved to /new/"},
		"region down":     {script{"version": {{Status: 502, Body: "<html>"}}}, plugins.Transient, "Bad Gateway"},
		"wrong key":       {script{"whoami": {recorded(t, "05-401-unknown-consumer")}}, plugins.Unauthorised, "API key was refused"},
		"key not passed":  {script{"whoami": {recorded(t, "03-401-no-credentials")}}, plugins.Unauthorised, "API key was refused"},
		"key quoted":      {script{"whoami": {{Status: 401, Body: "Invalid token " + testKey}}}, plugins.Unauthorised, "API key was refused"},
		"slow clock":      {script{"whoami": {recorded(t, "06-401-old-timestamp")}}, plugins.Unauthorised, "clock"},
		"other wording":   {script{"whoami": {{401, later, "no"}}}, plugins.Unauthorised, "behind MAAS's"},
		"replayed":        {script{"whoami": {recorded(t, "07-401-nonce-reused")}}, plugins.Transient, "arrived twice"},
		"key in an error": {script{"whoami": {{Status: 500, Body: "oops\n\x1b " + testKey}}}, plugins.Transient, "oops [redacted]:"},
	} {
		t.Run(name, func(t *testing.T) {
			r := serve(t, c.replies)
			_, err := r.Configure(t.Context(), r.cloud)
			wantError(t, err, c.kind, c.text)
		})
	}
}

func TestConfigureRefusesBadInputBeforeCalling(t *testing.T) {
	for text, spoil := range map[string]func(*plugins.Cloud){
		"three parts":      func(c *plugins.Cloud) { c.Credential.Attributes[keyAttribute] = testKey + ":more" },
		"auth-type oauth1": func(c *plugins.Cloud) { c.Credential.AuthType = "userpass" },
		"must look like":   func(c *plugins.Cloud) { c.Endpoint = strings.Replace(c.Endpoint, "//", "//me:s3cretPart@", 1) },
		"PEM":              func(c *plugins.Cloud) { c.CACertificates = []string{"ca.pem"} },
		"request-lifetime": func(c *plugins.Cloud) { c.Config = map[string]string{configLifetime: "-1s"} },
	} {
		r := serve(t, script{"version": nil})
		spoil(&r.cloud)
		_, err := r.Configure(t.Context(), r.cloud)
		wantError(t, err, plugins.Invalid, text)
	}
}

func TestRequestLifetimeIsTheSignaturesUnlessSet(t *testing.T) {
	r := serve(t, nil)
	for want, config := range map[time.Duration]map[string]string{300 * time.Second: nil, time.Minute: {configLifetime: "60s"}} {
		r.cloud.Config = config
		if site, err := r.Configure(t.Context(), r.cloud); err != nil || site.RequestLifetime != want {
			t.Errorf("got %v, %v; want %v", site, err, want)
		}
	}
}

func TestLogsHoldNoKey(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	r := configured(t, script{
		"named": {recorded(t, "45-read-failed-deployment").listed()}, "nameless": {noNodes},
		"query": {{Status: 500, Body: testKey}},
	})
	found, err := r.Lookup(t.Context(), plugins.LookupRequest{Claim: testMark.Claim})
	if err != nil || !strings.Contains(found[0].Message, "timed out") || !strings.Contains(log.String(), "500") {
		t.Fatalf("got %v, %v and log %q; want the status message, and a warning", found, err, &log)
	}
	wantNoKey(t, log.String())
}
