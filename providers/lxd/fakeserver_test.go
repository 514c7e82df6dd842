package lxd

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/muster-ha/muster/plugins"
)

// object is JSON. The fake spells out the API's keys, and shares no type with the client.
type object = map[string]any

// fakeServer is as much of LXD or Incus as the provider calls, in one dialect.
// An operation runs until someone waits for it, and only then takes effect.
type fakeServer struct {
	dialect
	*httptest.Server
	t *testing.T

	// mu is held for each request. Tests use the fields between calls.
	mu       sync.Mutex
	requests []string
	// projects has the config of each project.
	projects map[string]object
	// allowed, unless nil, restricts the client to some projects. With hides, it is an
	// identity that gets 404 for the others, and not a certificate that gets 403.
	allowed []string
	hides   bool
	// members, if any, make it a cluster.
	members    []object
	images     []object
	instances  map[string]object // by project/name
	operations []*fakeOperation
	// failures has the error that ends operations of a description.
	failures map[string]string
	// breakWaits makes each wait end at once, with the operation still running.
	breakWaits bool
	// files has the mode of each uploaded file, and downloads the source of each image.
	files     map[string]string
	downloads []object
	// exitStatus is that of every command.
	exitStatus int
	// trusts says whether a client certificate is in the trust store.
	trusts func(der []byte) bool
	routes *http.ServeMux
}

type fakeOperation struct {
	project string
	shown   object
	effect  func(metadata object)
}

func newFakeServer(t *testing.T, d dialect) *fakeServer {
	f := &fakeServer{
		dialect: d, t: t, routes: http.NewServeMux(), trusts: func([]byte) bool { return true },
		projects:  map[string]object{"default": {}, "team": {}},
		images:    []object{fakeImage("muster/default")},
		instances: map[string]object{}, failures: map[string]string{}, files: map[string]string{},
	}
	f.routeServer()
	f.routeOperations()
	f.routeInstances()
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.requests = append(f.requests, r.Method+" "+r.URL.RequestURI())
		f.routes.ServeHTTP(w, r)
	}))
	f.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	f.StartTLS()
	t.Cleanup(f.Close)
	return f
}

func fakeImage(alias string) object {
	return object{"fingerprint": "f00d", "architecture": "x86_64", "type": "container", "aliases": []object{{"name": alias}}}
}

// provider returns a newly started provider, configured for the server.
func (f *fakeServer) provider() *provider {
	f.t.Helper()
	credential, _, err := newCredential("test", certificatePEM(f.Certificate().Raw))
	succeeds(f.t, err)
	p := &provider{}
	_, err = p.Configure(f.t.Context(), plugins.Cloud{Endpoint: f.URL, Credential: credential})
	succeeds(f.t, err)
	return p
}

// count returns how many requests had the text in their method and URL.
func (f *fakeServer) count(text string) int {
	return len(slices.DeleteFunc(slices.Clone(f.requests), func(request string) bool { return !strings.Contains(request, text) }))
}

func reply(w http.ResponseWriter, metadata any) {
	_ = json.NewEncoder(w).Encode(object{"type": "sync", "status": "Success", "status_code": 200, "metadata": metadata})
}

func errorBody(w http.ResponseWriter, code int, message string) {
	_ = json.NewEncoder(w).Encode(object{"type": "error", "status_code": 0, "error_code": code, "error": message, "metadata": nil})
}

func refuse(w http.ResponseWriter, code int, message string) {
	w.WriteHeader(code)
	errorBody(w, code, message)
}

func bodyOf(r *http.Request) (body object) {
	_ = json.NewDecoder(r.Body).Decode(&body)
	return body
}

func (f *fakeServer) mayUse(project string) bool {
	return f.allowed == nil || slices.Contains(f.allowed, project)
}

// inProject routes requests that need access to the project that they name.
func (f *fakeServer) inProject(pattern string, handle func(w http.ResponseWriter, r *http.Request, project string)) {
	f.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		switch project := cmp.Or(r.PathValue("project"), r.URL.Query().Get("project"), "default"); {
		case f.mayUse(project):
			handle(w, r, project)
		case f.hides:
			refuse(w, http.StatusNotFound, "Not Found")
		default:
			refuse(w, http.StatusForbidden, "Certificate is restricted")
		}
	})
}

func (f *fakeServer) routeServer() {
	f.routes.HandleFunc("GET /1.0", func(w http.ResponseWriter, r *http.Request) {
		server := object{"auth": "untrusted", "api_extensions": []string{"instance_all_projects"}}
		if f.trusts(r.TLS.PeerCertificates[0].Raw) {
			server["auth"], server["config"] = "trusted", f.publicConfig
			server["environment"] = object{"server": f.product, "server_name": "solo", "kernel_architecture": "x86_64", "server_clustered": f.members != nil}
			if f.allowed == nil {
				server["config"] = object{"core.https_address": ":8443"}
			}
		}
		reply(w, server)
	})
	f.routes.HandleFunc("GET /1.0/cluster/members", func(w http.ResponseWriter, _ *http.Request) { reply(w, f.members) })
	f.routes.HandleFunc("GET /1.0/storage-pools/default", func(w http.ResponseWriter, _ *http.Request) { reply(w, object{"name": "default"}) })
	f.routes.HandleFunc("GET /1.0/projects", func(w http.ResponseWriter, _ *http.Request) {
		var links []string
		for _, name := range slices.Sorted(maps.Keys(f.projects)) {
			if f.mayUse(name) {
				links = append(links, "/1.0/projects/"+name)
			}
		}
		reply(w, links)
	})
	f.inProject("GET /1.0/projects/{project}", func(w http.ResponseWriter, _ *http.Request, project string) {
		if f.projects[project] == nil {
			refuse(w, http.StatusNotFound, "Project not found")
			return
		}
		reply(w, object{"name": project, "config": f.projects[project]})
	})
	f.inProject("GET /1.0/profiles/default", func(w http.ResponseWriter, _ *http.Request, _ string) {
		reply(w, object{"devices": object{"root": object{"type": "disk", "path": "/", "pool": "default"}, "eth0": object{"type": "nic", "network": "br0"}}})
	})
	f.inProject("GET /1.0/networks", func(w http.ResponseWriter, _ *http.Request, _ string) {
		// Only those who may edit a network are shown its config.
		config := object{}
		if f.allowed == nil {
			config["ipv4.address"] = "192.0.2.1/24"
		}
		reply(w, []object{{"name": "br0", "type": "bridge", "managed": true, "config": config}})
	})
	f.inProject("GET /1.0/networks/br0/state", func(w http.ResponseWriter, _ *http.Request, _ string) {
		reply(w, object{"addresses": []object{{"address": "192.0.2.1", "netmask": "24", "scope": "global"}}})
	})
	f.inProject("GET /1.0/images", func(w http.ResponseWriter, _ *http.Request, _ string) { reply(w, f.images) })
	f.inProject("POST /1.0/images", func(w http.ResponseWriter, r *http.Request, project string) {
		body := bodyOf(r)
		f.downloads = append(f.downloads, body["source"].(object))
		f.begin(w, project, "Downloading image", "", func(object) {
			f.images = append(f.images, fakeImage(body["aliases"].([]any)[0].(object)["name"].(string)))
		})
	})
}

func instanceLink(project, name string) string {
	if project == "default" {
		return "/1.0/instances/" + name
	}
	return "/1.0/instances/" + name + "?project=" + project
}

// begin answers a request with a new operation, on an instance unless that is "".
func (f *fakeServer) begin(w http.ResponseWriter, project, description, instance string, effect func(metadata object)) {
	resources, metadata := object{}, object{}
	if instance != "" && f.resourceKey != "" {
		resources[f.resourceKey] = []string{instanceLink(project, instance)}
	}
	if instance != "" && f.entityURL {
		metadata["entity_url"] = instanceLink(project, instance)
	}
	shown := object{
		"id": strconv.Itoa(len(f.operations)), "class": "task", "description": description,
		"status": "Running", "status_code": 103, "resources": resources, "metadata": metadata, "err": "",
	}
	f.operations = append(f.operations, &fakeOperation{project, shown, effect})
	w.WriteHeader(http.StatusAccepted)
	_ = json.NewEncoder(w).Encode(object{"type": "async", "status_code": 100, "metadata": shown})
}

func (f *fakeServer) routeOperations() {
	find := func(r *http.Request) *fakeOperation {
		i, _ := strconv.Atoi(r.PathValue("id"))
		return f.operations[i]
	}
	f.inProject("GET /1.0/operations", func(w http.ResponseWriter, _ *http.Request, project string) {
		if f.projects[project] == nil && f.operationsOfNoProject != http.StatusOK {
			refuse(w, f.operationsOfNoProject, fmt.Sprintf("Project %q does not exist", project))
			return
		}
		byStatus := map[string][]object{}
		for _, op := range f.operations {
			if status := strings.ToLower(op.shown["status"].(string)); op.project == project {
				byStatus[status] = append(byStatus[status], op.shown)
			}
		}
		reply(w, byStatus)
	})
	f.routes.HandleFunc("GET /1.0/operations/{id}", func(w http.ResponseWriter, r *http.Request) { reply(w, find(r).shown) })
	f.routes.HandleFunc("GET /1.0/operations/{id}/wait", func(w http.ResponseWriter, r *http.Request) {
		op := find(r)
		failure := f.failures[op.shown["description"].(string)]
		switch {
		case f.breakWaits:
			failure = "context canceled"
		case op.shown["status"] != "Running":
		case failure == "":
			op.effect(op.shown["metadata"].(object))
			op.shown["status"], op.shown["status_code"] = "Success", 200
		default:
			op.shown["status"], op.shown["status_code"], op.shown["err"] = "Failure", 400, failure
		}
		if failure != "" && f.earlyStatus {
			errorBody(w, http.StatusInternalServerError, failure)
			return
		}
		reply(w, op.shown)
	})
}

// onInstance routes requests for an instance that must exist.
func (f *fakeServer) onInstance(pattern string, handle func(w http.ResponseWriter, r *http.Request, project, name string, instance object)) {
	f.inProject(pattern, func(w http.ResponseWriter, r *http.Request, project string) {
		name := r.PathValue("name")
		if instance, exists := f.instances[project+"/"+name]; exists {
			handle(w, r, project, name, instance)
		} else {
			refuse(w, http.StatusNotFound, "Instance not found")
		}
	})
}

func (f *fakeServer) listInstances(w http.ResponseWriter, r *http.Request) {
	all, only := r.URL.Query().Has("all-projects"), cmp.Or(r.URL.Query().Get("project"), "default")
	if all && f.allowed != nil && !f.filtersAllProjects && !f.hides || !all && !f.mayUse(only) {
		refuse(w, http.StatusForbidden, "Certificate is restricted")
		return
	}
	listed := []any{}
	for _, instance := range f.instances {
		switch project := instance["project"].(string); {
		case !f.mayUse(project) || !all && project != only:
		case r.URL.Query().Get("recursion") == "2":
			listed = append(listed, instance)
		default:
			listed = append(listed, instanceLink(project, instance["name"].(string)))
		}
	}
	reply(w, listed)
}

func (f *fakeServer) routeInstances() {
	f.routes.HandleFunc("GET /1.0/instances", f.listInstances)
	f.inProject("POST /1.0/instances", func(w http.ResponseWriter, r *http.Request, project string) {
		body, target := bodyOf(r), r.URL.Query().Get("target")
		name := body["name"].(string)
		if config := f.projects[project]; target != "" && f.allowed != nil && config["restricted"] == "true" && config["restricted.cluster.target"] != "allow" {
			refuse(w, http.StatusForbidden, "This project does not allow cluster member targeting")
			return
		}
		if f.members != nil {
			target = cmp.Or(target, f.members[0]["server_name"].(string))
		}
		f.begin(w, project, "Creating instance", name, func(object) {
			f.instances[project+"/"+name] = object{
				"name": name, "project": project, "status": "Stopped", "architecture": "x86_64", "location": cmp.Or(target, "none"),
				"last_used_at": "1970-01-01T00:00:00Z", "config": body["config"], "expanded_devices": body["devices"], "state": object{"network": nil},
			}
		})
	})
	f.onInstance("GET /1.0/instances/{name}", func(w http.ResponseWriter, _ *http.Request, _, _ string, instance object) { reply(w, instance) })
	f.onInstance("PATCH /1.0/instances/{name}", func(w http.ResponseWriter, r *http.Request, _, _ string, instance object) {
		maps.Copy(instance["config"].(object), bodyOf(r)["config"].(object))
		reply(w, object{})
	})
	f.onInstance("PUT /1.0/instances/{name}/state", func(w http.ResponseWriter, r *http.Request, project, name string, instance object) {
		description, status := "Stopping instance", "Stopped"
		if bodyOf(r)["action"] == "start" {
			description, status = "Starting instance", "Running"
		}
		f.begin(w, project, description, name, func(object) { instance["status"] = status })
	})
	f.onInstance("DELETE /1.0/instances/{name}", func(w http.ResponseWriter, _ *http.Request, project, name string, instance object) {
		if instance["status"] != "Stopped" {
			refuse(w, http.StatusBadRequest, "Instance is running")
			return
		}
		f.begin(w, project, "Deleting instance", name, func(object) { delete(f.instances, project+"/"+name) })
	})
	f.onInstance("POST /1.0/instances/{name}/files", func(w http.ResponseWriter, r *http.Request, _, _ string, _ object) {
		f.files[r.URL.Query().Get("path")] = r.Header.Get(f.fileHeaders + "mode")
		reply(w, object{})
	})
	f.onInstance("POST /1.0/instances/{name}/exec", func(w http.ResponseWriter, _ *http.Request, project, name string, _ object) {
		f.begin(w, project, "Executing command", name, func(object) {})
		// Even an operation that fails, as for a missing command, has these.
		maps.Copy(f.operations[len(f.operations)-1].shown["metadata"].(object), object{
			"return": f.exitStatus, "output": object{"2": "/1.0/instances/" + name + "/" + f.execLogs + "/exec_1.stderr"},
		})
	})
	f.onInstance("GET /1.0/instances/{name}/"+f.execLogs+"/exec_1.stderr", func(w http.ResponseWriter, _ *http.Request, _, _ string, _ object) {
		_, _ = io.WriteString(w, "first line\nlast line\n")
	})
}
