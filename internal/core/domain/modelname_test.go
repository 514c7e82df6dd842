package domain

import "testing"

func TestBareModelName(t *testing.T) {
	// A name must never become empty, which would mean the current model.
	for given, want := range map[string]string{"web": "web", "admin/web": "web", "me/web": "web", "bob/web": "bob/web", "admin/": "admin/", "/web": "/web"} {
		if got := BareModelName(given, "me"); got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}
