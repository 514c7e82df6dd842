package api

import (
	"context"
	stderrors "errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	"github.com/juju/errors"

	"github.com/muster-ha/muster/agent/api/musterv1"
)

// controllers plays each address in a way of its own, on the test's fake clock.
type controllers struct {
	behaviours map[string]func(*http.Request) (*http.Response, error)

	mu         sync.Mutex
	calls      []string
	requestIDs []string
}

func (c *controllers) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path != HealthPath {
		c.mu.Lock()
		c.calls = append(c.calls, request.URL.Host)
		c.requestIDs = append(c.requestIDs, request.Header.Get(HeaderRequestID))
		c.mu.Unlock()
	}
	return c.behaviours[request.URL.Host](request)
}

func answers(status int, header ...string) func(*http.Request) (*http.Response, error) {
	return func(*http.Request) (*http.Response, error) {
		response := &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/proto"}}, Body: http.NoBody}
		if status != http.StatusOK {
			response.Header.Set("Content-Type", "application/json")
			response.Body = io.NopCloser(strings.NewReader(`{"code":"unavailable","message":"not now"}`))
		}
		for pair := range slices.Chunk(header, 2) {
			response.Header.Set(pair[0], pair[1])
		}
		return response, nil
	}
}

func refuses(*http.Request) (*http.Response, error) { return nil, errors.New("connection refused") }

func frozen(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func slow(request *http.Request) (*http.Response, error) {
	if request.URL.Path != HealthPath {
		ctx, cancel := context.WithTimeout(request.Context(), 3*silenceTimeout)
		defer cancel()
		<-ctx.Done()
	}
	return answers(http.StatusOK)(request)
}

// play returns a client of addresses a:1, b:1 and so on, of which it knows the first few.
func play(known int, behaviours ...func(*http.Request) (*http.Response, error)) (*Client, *controllers) {
	cluster := &controllers{behaviours: map[string]func(*http.Request) (*http.Response, error){}}
	var addresses []string
	for i, behaviour := range behaviours {
		addresses = append(addresses, string(rune('a'+i))+":1")
		cluster.behaviours[addresses[i]] = behaviour
	}
	book := newAddressBook(Config{Addresses: addresses[:known]})
	return &Client{book: book, http: &http.Client{Transport: &failover{next: cluster, book: book, logger: slog.New(slog.DiscardHandler)}}}, cluster
}

func write(t *testing.T, client *Client) error {
	_, err := client.Machines().AddMachines(t.Context(), &musterv1.AddMachinesRequest{Model: "m"})
	return err
}

func TestACallGoesOnToTheNextControllerUnderOneRequestID(t *testing.T) {
	for name, first := range map[string]func(*http.Request) (*http.Response, error){
		"dead": refuses, "frozen": frozen, "not ready": answers(503), "in a minority": answers(503, HeaderNoQuorum, "true"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, cluster := play(2, first, answers(200))
				if err := stderrors.Join(write(t, client), write(t, client)); err != nil {
					t.Fatal(err)
				}
				if want := []string{"a:1", "b:1", "b:1"}; !slices.Equal(cluster.calls, want) {
					t.Fatalf("called %v, want %v", cluster.calls, want)
				}
				if ids := cluster.requestIDs; ids[0] == "" || ids[0] != ids[1] || ids[1] == ids[2] {
					t.Errorf("request ids %q: want one for each write", ids)
				}
			})
		})
	}
}

func TestEachTryGetsTheWholeBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The stalled first try reads its body only once the second has begun.
		second, firstRead := make(chan struct{}), make(chan []byte)
		client, _ := play(2, func(request *http.Request) (*http.Response, error) {
			if request.URL.Path != HealthPath {
				<-second
				body, _ := io.ReadAll(request.Body)
				firstRead <- body
			}
			return frozen(request)
		}, func(request *http.Request) (*http.Response, error) {
			close(second)
			first := <-firstRead
			if body, _ := io.ReadAll(request.Body); len(body) == 0 || !slices.Equal(body, first) {
				t.Errorf("the tries read %q and %q", first, body)
			}
			return answers(200)(request)
		})
		if err := write(t, client); err != nil {
			t.Fatal(err)
		}
	})
}

func TestASlowCallToALiveControllerIsNotSentTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, cluster := play(2, slow, answers(200))
		if err := write(t, client); err != nil || len(cluster.calls) != 1 {
			t.Fatalf("got %v after calling %v", err, cluster.calls)
		}
	})
}

func TestAnAgentThatIsKeptWaitingProbesRarely(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var probes atomic.Int32
		client, _ := play(1, func(request *http.Request) (*http.Response, error) {
			if request.URL.Path == HealthPath {
				probes.Add(1)
			}
			return slow(request)
		})
		client.book.spread = true
		if err := write(t, client); err != nil || probes.Load() == 0 || probes.Load() > 6 {
			t.Fatalf("got %v after %d probes in %s", err, probes.Load(), 3*silenceTimeout)
		}
	})
}

func TestTheClientLearnsAddressesAndFollowsTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reply := answers(200, HeaderControllers, "a:1,b:1,c:1", HeaderLeader, "c:1")
		client, cluster := play(1, reply, reply, reply)
		if err := stderrors.Join(write(t, client), write(t, client)); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(cluster.calls, []string{"a:1", "c:1"}) || len(client.Addresses()) != 3 {
			t.Fatalf("called %v, and knows %v", cluster.calls, client.Addresses())
		}
	})
}

func TestLostQuorumIsReportedThoughOthersAreDeadOrFrozen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := play(3, frozen, answers(503, HeaderNoQuorum, "true"), refuses)
		if err := write(t, client); !IsNoQuorum(err) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestOneRefusalDoesNotCutShortASlowMajority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := play(2, answers(503, HeaderNoQuorum, "true"), func(request *http.Request) (*http.Response, error) {
			select {
			case <-time.After(stalledGrace / 2):
				return answers(200)(request)
			case <-request.Context().Done():
				return nil, request.Context().Err()
			}
		})
		if err := write(t, client); err != nil {
			t.Fatal(err)
		}
	})
}

func TestWithNoControllerEachAddressIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := play(2, frozen, refuses)
		err := write(t, client)
		if connect.CodeOf(err) != connect.CodeUnavailable ||
			!strings.Contains(err.Error(), "a:1: no answer") || !strings.Contains(err.Error(), "b:1: connection refused") {
			t.Fatalf("got %v", err)
		}
	})
}
