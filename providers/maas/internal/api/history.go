package api

import (
	"context"
	"iter"
	"net/url"
	"strconv"
)

// Types of event, which MAAS shows only by their descriptions.
const (
	// EventAllocated has the user and the request's comment in its Description.
	EventAllocated = "User acquiring node"
	EventDeployed  = "Deployed"
)

// History yields a node's events of every level, newest first, and ends after an error.
func (c *Client) History(ctx context.Context, id SystemID) iter.Seq2[Event, error] {
	const pageSize = 200
	return func(yield func(Event, error) bool) {
		query := url.Values{"op": {"query"}, "id": {string(id)}, "level": {"DEBUG"}, "limit": {strconv.Itoa(pageSize)}}
		for {
			page, err := c.events(ctx, query)
			if err != nil {
				yield(Event{}, err)
				return
			}
			for _, event := range page {
				if !yield(event, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
			query.Set("before", strconv.FormatInt(page[pageSize-1].ID, 10))
		}
	}
}

func (c *Client) events(ctx context.Context, query url.Values) ([]Event, error) {
	reply, err := get[struct {
		Events []Event `json:"events"`
	}](ctx, c, "events/", query)
	return reply.Events, err
}
