package fakecharmhub

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// object is a JSON object in an answer.
type object = map[string]any

type base struct {
	Name    string `json:"name"`
	Channel string `json:"channel"`
	Arch    string `json:"architecture"`
}

type action struct {
	Action   string `json:"action"`
	Key      string `json:"instance-key"`
	Name     string `json:"name"`
	Channel  string `json:"channel"`
	Revision *int   `json:"revision"`
	Base     *base  `json:"base"`
}

func answer(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func problem(code, message string, extra object) object {
	return object{"code": code, "message": message, "extra": extra}
}

func (h *Hub) serveRefresh(w http.ResponseWriter, request *http.Request) {
	var question struct {
		Context []object `json:"context"`
		Actions []action `json:"actions"`
	}
	malformed := func(a action) bool {
		return a.Action != "install" || a.Key == "" || a.Revision == nil && a.Base == nil || a.Revision != nil && a.Channel != ""
	}
	if json.NewDecoder(request.Body).Decode(&question) != nil || question.Context == nil || slices.ContainsFunc(question.Actions, malformed) {
		answer(w, http.StatusBadRequest, object{"error-list": []object{problem("api-error", "the request is malformed", nil)}})
		return
	}
	var results []object
	for _, wanted := range question.Actions {
		result := object{"instance-key": wanted.Key, "name": wanted.Name, "result": "install"}
		if release, failure := h.find(wanted); failure != nil {
			result["result"], result["error"] = "error", failure
		} else {
			// A revision may be in several channels, and resources belong to a channel.
			if wanted.Revision == nil {
				result["effective-channel"] = release.Channel
			} else {
				release.Resources = nil
			}
			result["charm"] = h.describe(request, release)
		}
		results = append(results, result)
	}
	answer(w, http.StatusOK, object{"results": results, "error-list": []object{}})
}

func (h *Hub) find(wanted action) (Release, object) {
	var releases []object
	var defaults []base
	for _, release := range h.releases {
		if release.Name != wanted.Name {
			continue
		}
		if wanted.Revision != nil && *wanted.Revision == release.Revision {
			return release, nil
		}
		for _, offered := range release.bases() {
			releases = append(releases, object{"base": offered, "channel": release.Channel})
			if wanted.Revision != nil || release.Channel != fullChannel(wanted.Channel) || offered.Arch != "all" && offered.Arch != wanted.Base.Arch {
				continue
			}
			if offered.Name == wanted.Base.Name && offered.Channel == wanted.Base.Channel {
				return release, nil
			}
			defaults = append(defaults, offered)
		}
	}
	switch {
	case len(releases) == 0:
		return Release{}, problem("name-not-found", "no charm or bundle has that name", nil)
	case len(defaults) > 0 && wanted.Base.Name == "NA":
		return Release{}, problem("invalid-charm-base", "the base is not valid", object{"default-bases": defaults})
	}
	return Release{}, problem("revision-not-found", "no revision matches", object{"releases": releases})
}

func (r Release) bases() (bases []base) {
	for _, text := range r.Bases {
		name, channel, _ := strings.Cut(text, "@")
		for _, arch := range r.Arches {
			bases = append(bases, base{name, channel, arch})
		}
	}
	return bases
}

func (h *Hub) describe(request *http.Request, release Release) object {
	kind := "charm"
	if release.Bundle {
		kind = "bundle"
	}
	return object{
		"id": "id-of-" + release.Name, "name": release.Name, "type": kind, "revision": release.Revision, "bases": release.bases(),
		"download": h.offer(request, release.Archive), "resources": h.describeResources(request, release.Resources),
	}
}

func (h *Hub) describeResources(request *http.Request, resources []Resource) []object {
	described := []object{}
	for _, resource := range resources {
		described = append(described, object{"name": resource.Name, "type": "file", "revision": resource.Revision, "download": h.offer(request, resource.Content)})
	}
	return described
}

// offer gives an address on the host that was asked, so that a download goes the way the question came.
func (h *Hub) offer(request *http.Request, content []byte) object {
	digest := fmt.Sprintf("%x", sha256.Sum256(content))
	h.files[digest] = content
	return object{"url": "http://" + request.Host + "/download/" + digest, "size": len(content), "hash-sha-256": digest}
}

func (h *Hub) serveRevisions(w http.ResponseWriter, request *http.Request) {
	var revisions []Resource
	for _, release := range h.releases {
		for _, resource := range release.Resources {
			if release.Name == request.PathValue("charm") && resource.Name == request.PathValue("resource") {
				revisions = append(revisions, resource)
			}
		}
	}
	if len(revisions) == 0 {
		answer(w, http.StatusNotFound, object{"error-list": []object{problem("resource-not-found", "the charm has no such resource", nil)}})
		return
	}
	answer(w, http.StatusOK, object{"revisions": h.describeResources(request, revisions)})
}
