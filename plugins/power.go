package plugins

import (
	"context"

	"github.com/muster-ha/muster/plugins/internal/wire"
)

// PowerSwitcher is a provider that can switch an instance off and on with no help
// from its operating system. The instance keeps its disks, its claim and its mark.
//
// Neither call need wait: muster repeats it until it reports Done. Both fail as Mark
// does. They fail with Invalid for an instance whose first boot has not begun, or is
// still installing it, and for one that the cloud would install afresh if it were
// switched on.
type PowerSwitcher interface {
	// PowerOff cuts the power at once, with no shutdown. It reports Done only when the
	// cloud has seen that the power is off. The instance is then [StateStopped].
	PowerOff(ctx context.Context, id InstanceID, mark Mark) (PowerProgress, error)

	// PowerOn boots an instance from its own disks. It reports Done when the power is
	// on, without waiting for the boot. It does nothing to an instance that is on.
	PowerOn(ctx context.Context, id InstanceID, mark Mark) (PowerProgress, error)
}

// PowerProgress says how far switching an instance off or on has come.
type PowerProgress struct {
	// Done says that the power is as was asked.
	Done bool
	// Message says what an unfinished call is waiting for.
	Message string
}

// PowerOff implements [PowerSwitcher].
func (c *Client) PowerOff(ctx context.Context, id InstanceID, mark Mark) (PowerProgress, error) {
	reply, err := call(ctx, c, c.rpc.PowerOff, &wire.MarkedInstance{Id: string(id), Mark: encodeMark(mark)})
	return PowerProgress{Done: reply.GetDone(), Message: reply.GetMessage()}, err
}

// PowerOn implements [PowerSwitcher].
func (c *Client) PowerOn(ctx context.Context, id InstanceID, mark Mark) (PowerProgress, error) {
	reply, err := call(ctx, c, c.rpc.PowerOn, &wire.MarkedInstance{Id: string(id), Mark: encodeMark(mark)})
	return PowerProgress{Done: reply.GetDone(), Message: reply.GetMessage()}, err
}

func (s *server) PowerOff(ctx context.Context, req *wire.MarkedInstance) (*wire.PowerProgress, error) {
	return s.switchPower(ctx, req, PowerSwitcher.PowerOff)
}

func (s *server) PowerOn(ctx context.Context, req *wire.MarkedInstance) (*wire.PowerProgress, error) {
	return s.switchPower(ctx, req, PowerSwitcher.PowerOn)
}

func (s *server) switchPower(
	ctx context.Context, req *wire.MarkedInstance, method func(PowerSwitcher, context.Context, InstanceID, Mark) (PowerProgress, error),
) (*wire.PowerProgress, error) {
	switcher, ok := s.provider.(PowerSwitcher)
	if !ok {
		return nil, Errorf(Invalid, "this cloud cannot switch an instance off or on")
	}
	progress, err := method(switcher, ctx, InstanceID(req.GetId()), decodeMark(req.GetMark()))
	return &wire.PowerProgress{Done: progress.Done, Message: validUTF8(progress.Message)}, err
}
