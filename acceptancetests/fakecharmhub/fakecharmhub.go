// Package fakecharmhub is a Charmhub on loopback, for tests. Give its URL to a model as charmhub-url.
//
// It also answers as an HTTP proxy, for any host, with its own charms.
package fakecharmhub

import (
	"bytes"
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// Release is one revision of a charm, in a channel.
type Release struct {
	Name     string
	Revision int
	// Channel is "latest/stable" if it is empty.
	Channel string
	// Bases are like "ubuntu@24.04", which is the default. The first is the one that the hub suggests.
	Bases []string
	// Arches is empty for all of them.
	Arches    []string
	Archive   []byte
	Resources []Resource
	Bundle    bool
}

// Resource is one revision of a file that is released with a charm.
type Resource struct {
	Name     string
	Revision int
	Content  []byte
}

// Fault is a way for downloads to go wrong.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	WrongBytes
	CutShort
	TooLong
	Missing
)

// Counts are the requests that a hub has had.
type Counts struct {
	Lookups, Downloads int
	// Proxied are those of either kind that came to it as to a proxy.
	Proxied int
}

// Hub is a running server. Its methods may be called at any time.
type Hub struct {
	URL string

	mu       sync.Mutex
	releases []Release
	// files are by SHA-256.
	files  map[string][]byte
	fault  Fault
	counts Counts
}

// Start starts a hub that has no charms. It stops when the test ends.
func Start(t testing.TB) *Hub {
	hub := &Hub{files: map[string][]byte{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v2/charms/refresh", hub.counted(&hub.counts.Lookups, hub.serveRefresh))
	routes.HandleFunc("GET /v2/charms/resources/{charm}/{resource}/revisions", hub.counted(&hub.counts.Lookups, hub.serveRevisions))
	routes.HandleFunc("GET /download/{sha256}", hub.counted(&hub.counts.Downloads, hub.serveDownload))
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	hub.URL = server.URL
	return hub
}

// Add releases a revision. It replaces earlier ones in its channel, for its bases and architectures.
func (h *Hub) Add(release Release) {
	h.mu.Lock()
	defer h.mu.Unlock()
	release.Channel = fullChannel(release.Channel)
	if len(release.Bases) == 0 {
		release.Bases = []string{"ubuntu@24.04"}
	}
	if len(release.Arches) == 0 {
		release.Arches = []string{"all"}
	}
	h.releases = append([]Release{release}, h.releases...)
}

// BreakDownloads has every later download go wrong in one way, until it is called with NoFault.
func (h *Hub) BreakDownloads(fault Fault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault = fault
}

// Counts returns the requests so far.
func (h *Hub) Counts() Counts {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counts
}

func (h *Hub) counted(count *int, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		*count++
		if request.URL.IsAbs() {
			h.counts.Proxied++
		}
		serve(w, request)
	}
}

func (h *Hub) serveDownload(w http.ResponseWriter, request *http.Request) {
	content, found := h.files[request.PathValue("sha256")]
	switch {
	case !found || h.fault == Missing:
		http.NotFound(w, request)
		return
	case h.fault == WrongBytes:
		content = bytes.Repeat([]byte{0xa5}, len(content))
	case h.fault == CutShort:
		content = content[:len(content)/2]
	case h.fault == TooLong:
		content = append(bytes.Clone(content), 0)
	}
	_, _ = w.Write(content)
}

// fullChannel turns "edge" into "latest/edge", and "14" into "14/stable".
func fullChannel(channel string) string {
	switch first, _, hasMore := strings.Cut(cmp.Or(channel, "stable"), "/"); {
	case first == "stable" || first == "candidate" || first == "beta" || first == "edge":
		return "latest/" + cmp.Or(channel, "stable")
	case !hasMore:
		return channel + "/stable"
	}
	return channel
}
