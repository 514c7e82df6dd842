package maas

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"

	"github.com/muster-ha/muster/plugins"
)

const testKey = "c0nsumerPart:t0kenPart:s3cretPart"

var testMark = plugins.Mark{Cluster: "cluster", Generation: 2, Claim: "0123456789abcdef0123456789abcdef", Model: "model", Machine: "1"}

// reply is a response of MAAS 3.3.11, as recorded in testdata.
type reply struct {
	Status  int
	Headers map[string]string
	Body    any
}

func recorded(t *testing.T, name string) reply {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	var exchange struct{ Response reply }
	if err := json.Unmarshal(data, &exchange); err != nil {
		t.Fatal(err)
	}
	return exchange.Response
}

var noNodes = reply{Status: http.StatusOK, Body: []any{}}

// listed is a recorded node as a list would show it.
func (r reply) listed() reply {
	r.Body = []any{r.Body}
	return r
}

func (r reply) with(field string, value any) reply {
	node := maps.Clone(r.Body.(map[string]any))
	node[field] = value
	r.Body = node
	return r
}

func (r reply) marked(milestones ...milestone) reply {
	notes := map[string]string{}
	for key, values := range annotations(testMark) {
		notes[key] = values[0]
	}
	for _, m := range milestones {
		notes[string(m)] = string(testMark.Claim)
	}
	return r.with("workload_annotations", notes)
}

func (r reply) id() plugins.InstanceID {
	return plugins.InstanceID(r.Body.(map[string]any)["system_id"].(string))
}

// script has the replies to each sort of request, in order. The last repeats.
// A sort is an op, a collection, "node" for one machine, or for machines the filter that was used.
type script map[string][]reply

func sortOf(r *http.Request) string {
	query := r.URL.Query()
	switch {
	case query.Has("op"):
		return query.Get("op")
	case path.Base(path.Dir(path.Clean(r.URL.Path))) == "machines":
		return "node"
	case path.Base(r.URL.Path) != "machines":
		return path.Base(r.URL.Path)
	case query.Get("agent_name") != "":
		return "named"
	case query.Has("agent_name"):
		return "nameless"
	case query.Has("owner"):
		return "owned"
	default:
		return "machines"
	}
}

type replay struct {
	*provider
	cloud plugins.Cloud

	mu    sync.Mutex
	forms map[string][]url.Values
}

func (r *replay) sent(sort string) []url.Values {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.forms[sort]
}

// serve answers from the script, and fails the test on any other request.
func serve(t *testing.T, replies script) *replay {
	t.Helper()
	all := script{"version": {recorded(t, "01-version")}, "whoami": {recorded(t, "02-whoami")}, "node": {recorded(t, "18-404-read")}}
	all["query"] = []reply{recorded(t, "46-events")}
	maps.Copy(all, replies)
	r := &replay{provider: &provider{}, forms: map[string][]url.Values{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		sort := sortOf(req)
		if err := req.ParseForm(); err != nil || len(all[sort]) == 0 {
			t.Errorf("unexpected request %s %s (%v)", req.Method, req.URL, err)
			w.WriteHeader(http.StatusTeapot)
			return
		}
		next := all[sort][min(len(r.forms[sort]), len(all[sort])-1)]
		r.forms[sort] = append(r.forms[sort], req.PostForm)
		for key, value := range next.Headers {
			w.Header().Set(key, value)
		}
		w.WriteHeader(next.Status)
		if text, plain := next.Body.(string); plain {
			_, _ = fmt.Fprint(w, text)
		} else {
			_ = json.NewEncoder(w).Encode(next.Body)
		}
	}))
	t.Cleanup(server.Close)
	r.cloud = plugins.Cloud{
		Endpoint:   server.URL + "/MAAS",
		Credential: plugins.Credential{AuthType: authType, Attributes: map[string]string{keyAttribute: testKey}},
	}
	return r
}

func configured(t *testing.T, replies script) *replay {
	t.Helper()
	r := serve(t, replies)
	if _, err := r.Configure(t.Context(), r.cloud); err != nil {
		t.Fatal(err)
	}
	return r
}
