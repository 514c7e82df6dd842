package rest

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/muster-ha/muster/plugins"
)

const operationSucceeded = 200

// Operation is a background task.
type Operation struct {
	ID          string              `json:"id"`
	Class       string              `json:"class"`
	Description string              `json:"description"`
	StatusCode  int                 `json:"status_code"`
	Err         string              `json:"err"`
	Resources   map[string][]string `json:"resources"`
	Metadata    struct {
		// Entity is the URL of what the operation works on, from LXD 6.7.
		Entity string `json:"entity_url"`
		// Return is the exit status of a command, and Output the URLs of its
		// recorded output, by file descriptor.
		Return int               `json:"return"`
		Output map[string]string `json:"output"`
	} `json:"metadata"`
}

// Running reports whether the operation has yet to end.
func (o Operation) Running() bool { return o.StatusCode < operationSucceeded }

// WorksOn reports whether the operation names the instance. Incus and LXD up to
// 6.6 list it under "instances", and LXD 6.7 under "instance" or as the entity.
// Later ones name only the entity.
func (o Operation) WorksOn(instance string) bool {
	links := slices.Concat(o.Resources["instances"], o.Resources["instance"], []string{o.Metadata.Entity})
	return slices.ContainsFunc(links, func(link string) bool {
		parsed := ParseLink(link)
		return parsed.Collection == "instances" && parsed.Name == instance
	})
}

// AddsImage reports whether the operation downloads or imports an image.
func (o Operation) AddsImage() bool { return o.Description == "Downloading image" }

// Wait waits for an operation to end. It asks once: if the wait breaks, the
// error is Transient, and the operation may go on.
func (c *Client) Wait(ctx context.Context, id string) (Operation, error) {
	op, err := Get[Operation](ctx, c, Path("", "operations", id, "wait").With("timeout", "-1"))
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusOK {
		// Incus, and LXD from 5.0.3, send the status before they wait, and then only the
		// text of a failure. The operation, kept for 5 s more, has a command's exit status.
		if op, err = Get[Operation](ctx, c, Path("", "operations", id)); err != nil {
			return Operation{}, c.failure(refusal.Message)
		}
		if op.Running() {
			err = refusal
		}
	}
	switch {
	case err != nil:
		return op, plugins.Errorf(plugins.Transient, "waiting for %s: %w", c.Product.Name, err)
	case op.Running():
		return op, plugins.Errorf(plugins.Transient, "%s ended the wait for operation %s, which is still running", c.Product.Name, id)
	case op.StatusCode != operationSucceeded:
		return op, c.failure(op.Err)
	}
	return op, nil
}

func (c *Client) failure(message string) error {
	return &Error{product: c.Product.Name, Message: message}
}

// WaitAll waits for the running tasks of a project that match. How they end is
// not reported: it shows in what they worked on.
func (c *Client) WaitAll(ctx context.Context, project string, match func(Operation) bool) error {
	byStatus, err := Get[map[string][]Operation](ctx, c, Path(project, "operations").Expanded())
	if err != nil {
		return err
	}
	for _, operations := range byStatus {
		for _, op := range operations {
			// Other classes are people's shells and consoles, which may never end.
			if op.Class != "task" || !op.Running() || !match(op) {
				continue
			}
			if _, err := c.Wait(ctx, op.ID); err != nil && !OperationFailed(err) && !HasStatus(err, http.StatusNotFound) {
				return err
			}
		}
	}
	return nil
}
