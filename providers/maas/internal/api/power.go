package api

import (
	"context"
	"net/url"
)

// Power is the state of a node's power.
type Power string

// The states that MAAS reports. It also has "error".
const (
	PowerOn  Power = "on"
	PowerOff Power = "off"
	// PowerUnknown is that of a node whose power type, such as manual, cannot be read.
	PowerUnknown Power = "unknown"
)

// QueryPower has MAAS ask the node's BMC. A node's own power_state may be minutes old.
func (c *Client) QueryPower(ctx context.Context, id SystemID) (Power, error) {
	reply, err := get[struct {
		State Power `json:"state"`
	}](ctx, c, id.path(), url.Values{"op": {"query_power_state"}})
	return reply.State, err
}

// SwitchPower switches a node on, or cuts its power. Switching on an Allocated node
// deploys it. Before 3.6 MAAS answers as soon as the rack has begun.
func (c *Client) SwitchPower(ctx context.Context, id SystemID, power Power, comment string) error {
	form := url.Values{"comment": {comment}}
	if power == PowerOff {
		form.Set("stop_mode", "hard")
	}
	_, err := c.post(ctx, id.path(), "power_"+string(power), form)
	return err
}
