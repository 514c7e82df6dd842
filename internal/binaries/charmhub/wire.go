package charmhub

import "fmt"

// This file has the parts of Charmhub's messages that muster uses.

// unspecified stands for a base's name and channel when Charmhub is to suggest one.
const unspecified = "NA"

type wireBase struct {
	Name    string `json:"name"`
	Channel string `json:"channel"`
	Arch    string `json:"architecture"`
}

func (b wireBase) runsOn(arch string) bool { return b.Arch == arch || b.Arch == "all" }

type refreshRequest struct {
	// Context lists what is installed. It is required, even when it is empty.
	Context []struct{} `json:"context"`
	Actions []action   `json:"actions"`
	Fields  []string   `json:"fields"`
}

// action has a revision, or else a channel and a base.
type action struct {
	Action   string    `json:"action"`
	Key      string    `json:"instance-key"`
	Name     string    `json:"name"`
	Revision *int      `json:"revision,omitempty"`
	Channel  string    `json:"channel,omitempty"`
	Base     *wireBase `json:"base"`
}

type refreshResponse struct {
	Results []result `json:"results"`
}

type result struct {
	Error   *refusal `json:"error"`
	Channel string   `json:"effective-channel"`
	Charm   struct {
		Type      string     `json:"type"`
		Revision  int        `json:"revision"`
		Download  File       `json:"download"`
		Resources []Resource `json:"resources"`
	} `json:"charm"`
}

type revisionsResponse struct {
	Revisions []Resource `json:"revisions"`
}

// refusal is an error that Charmhub reports, with what could be asked for instead.
type refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Extra   struct {
		DefaultBases []wireBase `json:"default-bases"`
		Releases     []struct {
			Base    wireBase `json:"base"`
			Channel string   `json:"channel"`
		} `json:"releases"`
	} `json:"extra"`
}

func (r *refusal) Error() string {
	return fmt.Sprintf("Charmhub answered %.300q (%.60q)", r.Message, r.Code)
}

func (r *refusal) isNoSuchName() bool { return r.Code == "name-not-found" || r.Code == "not-found" }

func (r *refusal) isNoRelease() bool {
	switch r.Code {
	case "revision-not-found", "channel-not-found", "invalid-charm-base", "invalid-charm-platform":
		return true
	}
	return false
}
