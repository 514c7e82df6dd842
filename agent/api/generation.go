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

// withGenerations carries the newest generation from each reply to the requests that
// follow. It adds nothing for a client that has nowhere to record the generation.
func withGenerations(next http.RoundTripper, config Config) http.RoundTripper {
	if config.OnGeneration == nil {
		return next
	}
	var mu sync.Mutex
	newest := config.Generation
	return roundTripFunc(func(request *http.Request) (*http.Response, error) {
		mu.Lock()
		seen := newest
		mu.Unlock()
		if seen > 0 {
			request = request.Clone(request.Context())
			request.Header.Set(HeaderGeneration, strconv.FormatUint(seen, 10))
		}
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		shown, _ := strconv.ParseUint(response.Header.Get(HeaderGeneration), 10, 64)
		mu.Lock()
		defer mu.Unlock()
		if shown > newest {
			newest = shown
			config.OnGeneration(shown)
		}
		return response, nil
	})
}
