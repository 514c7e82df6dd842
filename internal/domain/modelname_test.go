package domain

import "testing"

func TestBareModelName(t *testing.T) {
	// A name must never become empty, which would mean the current model.
	for given, want := range map[string]string{"web": "web", "admin/web": "web", "me@external/web": "web", "admin/": "admin/", "/web": "/web", "a/b/c": "a/b/c"} {
		if got := BareModelName(given); got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}
