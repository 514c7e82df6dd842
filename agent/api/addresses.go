package api

import (
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// avoidFor is how long an address that failed is tried last. Otherwise a leader that
// this client cannot reach would be tried first on every call.
const avoidFor = 5 * time.Second

// addressBook remembers where the controllers are, and which to try first.
type addressBook struct {
	spread   bool
	onChange func([]string)

	mu        sync.Mutex
	addresses []string
	preferred string
	failedAt  map[string]time.Time
}

func newAddressBook(config Config) *addressBook {
	return &addressBook{
		spread:    config.Spread,
		onChange:  config.OnAddresses,
		addresses: slices.Clone(config.Addresses),
		failedAt:  map[string]time.Time{},
	}
}

func (b *addressBook) all() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.addresses)
}

// order returns the addresses to try: the preferred one first, and those that
// failed lately last.
func (b *addressBook) order() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	order := slices.Clone(b.addresses)
	if b.spread {
		rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	rank := func(address string) int {
		switch {
		case b.failedRecently(address):
			return 2
		case address == b.preferred:
			return 0
		default:
			return 1
		}
	}
	slices.SortStableFunc(order, func(x, y string) int { return rank(x) - rank(y) })
	return order
}

func (b *addressBook) failedRecently(address string) bool {
	at, failed := b.failedAt[address]
	return failed && time.Since(at) < avoidFor
}

func (b *addressBook) failed(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failedAt[address] = time.Now()
}

// answered records what a controller's reply says about the cluster.
func (b *addressBook) answered(address string, header http.Header) {
	if published := splitAddresses(header.Get(HeaderControllers)); len(published) > 0 {
		// An address that works is worth keeping, though only this client may know it.
		b.replace(append(published, address))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.failedAt, address)
	b.preferred = address
	leader := splitAddresses(header.Get(HeaderLeader))
	if b.spread || slices.Contains(leader, address) {
		return
	}
	if i := slices.IndexFunc(leader, func(a string) bool { return !b.failedRecently(a) }); i >= 0 {
		b.preferred = leader[i]
	}
}

func (b *addressBook) replace(addresses []string) {
	addresses = sortedSet(addresses)
	b.mu.Lock()
	changed := len(addresses) > 0 && !slices.Equal(addresses, sortedSet(b.addresses))
	if changed {
		b.addresses = addresses
		maps.DeleteFunc(b.failedAt, func(address string, _ time.Time) bool { return !slices.Contains(addresses, address) })
	}
	b.mu.Unlock()
	if changed && b.onChange != nil {
		b.onChange(slices.Clone(addresses))
	}
}

func sortedSet(addresses []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(addresses)))
}

func splitAddresses(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}
