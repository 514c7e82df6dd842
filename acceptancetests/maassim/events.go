package maassim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

const maxEvents = 1000

func (s *server) events(c *call) (any, error) {
	numbers := map[string]int{"limit": 100}
	for _, key := range []string{"limit", "before", "after"} {
		if !c.Params.Has(key) {
			continue
		}
		n, err := strconv.Atoi(c.Params.Get(key))
		if err != nil || n < 0 {
			return nil, region.Refuse(http.StatusBadRequest, "Invalid %s: Please enter an integer value", key)
		}
		numbers[key] = n
	}
	lowest := slices.Index(region.Levels, region.Level(cmp.Or(c.Params.Get("level"), "INFO")))
	switch {
	case numbers["limit"] > maxEvents:
		return nil, region.Refuse(http.StatusBadRequest, "Requested number of events %d is greater than limit: %d", numbers["limit"], maxEvents)
	case lowest < 0:
		return nil, region.Refuse(http.StatusBadRequest, "Unrecognised log level: %s", c.Params.Get("level"))
	case c.Params.Has("before") && c.Params.Has("after"):
		return nil, region.Refuse(http.StatusBadRequest, "There is undetermined behaviour when both `after` and `before` are specified.")
	}
	excludes := func(key, value string) bool { return c.Params.Has(key) && !slices.Contains(c.Params[key], value) }
	events := slices.DeleteFunc(s.region.Events(), func(e region.Event) bool {
		return excludes("id", string(e.SystemID)) || excludes("hostname", e.Hostname) ||
			slices.Index(region.Levels, e.Level) < lowest ||
			e.ID <= numbers["after"] || c.Params.Has("before") && e.ID >= numbers["before"]
	})
	if n := min(numbers["limit"], len(events)); c.Params.Has("after") {
		events = events[:n]
	} else {
		events = events[len(events)-n:]
	}
	slices.Reverse(events)
	body := object{"count": len(events), "events": each(events, eventJSON), "next_uri": nil, "prev_uri": nil}
	if len(events) > 0 {
		query := maps.Clone(c.Params)
		query.Del("before")
		query.Del("after")
		body["next_uri"] = uri("events/?op=query&%s&after=%d", query.Encode(), events[0].ID)
		body["prev_uri"] = uri("events/?op=query&%s&before=%d", query.Encode(), events[len(events)-1].ID)
	}
	return body, nil
}

func eventJSON(e region.Event) object {
	return object{
		"id": e.ID, "created": e.Time.UTC().Format("Mon, 02 Jan. 2006 15:04:05"), "level": e.Level, "type": e.Type,
		"description": e.Description, "node": e.SystemID, "hostname": e.Hostname, "username": "unknown",
	}
}
