package api

import (
	"net/http"
	"strconv"
	"sync"
)

// HeaderGeneration gives, in a reply, the cluster's generation, which grows with each
// recovery or restore. In a request it gives the newest that the client has seen.
// A controller of an older one refuses that client's changes.
const HeaderGeneration = "Muster-Generation"

// generations carries the newest generation from each reply to the requests that follow.
type generations struct {
	next     http.RoundTripper
	onChange func(uint64)

	mu     sync.Mutex
	newest uint64
}

// withGenerations adds nothing for a client that has nowhere to record the generation.
func withGenerations(next http.RoundTripper, config Config) http.RoundTripper {
	if config.OnGeneration == nil {
		return next
	}
	return &generations{next: next, onChange: config.OnGeneration, newest: config.Generation}
}

func (g *generations) RoundTrip(request *http.Request) (*http.Response, error) {
	g.mu.Lock()
	newest := g.newest
	g.mu.Unlock()
	if newest > 0 {
		request = request.Clone(request.Context())
		request.Header.Set(HeaderGeneration, strconv.FormatUint(newest, 10))
	}
	response, err := g.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	shown, _ := strconv.ParseUint(response.Header.Get(HeaderGeneration), 10, 64)
	g.mu.Lock()
	defer g.mu.Unlock()
	if shown > g.newest {
		g.newest = shown
		g.onChange(shown)
	}
	return response, nil
}
