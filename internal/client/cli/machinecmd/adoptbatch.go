package machinecmd

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/juju/clock"
	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/backoff"
	"github.com/muster-ha/muster/internal/client/bootstrap"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/enrol"
	"github.com/muster-ha/muster/internal/provision/manualcloud"
)

// newNode is a node that is to get an agent.
type newNode struct {
	*musterv1.Adoption
	// host is nil unless the node has shown a key that is not known to be wrong.
	host  *enrol.Host
	known bool
}

func (c *adoptMachine) carryOut(ctx context.Context, plan []*musterv1.Adoption) error {
	var newNodes []*newNode
	var lost []*musterv1.Adoption
	for _, node := range plan {
		switch node.GetStep() {
		case musterv1.AdoptionStep_ADOPTION_STEP_ADOPT:
			newNodes = append(newNodes, &newNode{Adoption: node})
		case musterv1.AdoptionStep_ADOPTION_STEP_TAKE_BACK:
			lost = append(lost, node)
		default:
			c.leaveAlone(node)
		}
	}
	// The one question comes before the first change.
	if err := c.checkHostKeys(ctx, newNodes); err != nil {
		return err
	}
	c.takeBack(ctx, lost)
	forEach(ctx, c, newNodes, func(ctx context.Context, node *newNode) {
		if node.host != nil {
			result, err := c.adopt(ctx, node)
			c.report(ctx, node.Adoption, result, err)
		}
	})
	return nil
}

// forEach works on a bounded number of nodes at once, each within the timeout.
func forEach[Node any](ctx context.Context, c *adoptMachine, nodes []Node, work func(context.Context, Node)) {
	var workers errgroup.Group
	workers.SetLimit(c.parallel)
	for _, node := range nodes {
		workers.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, c.timeout)
			defer cancel()
			if !errors.Is(ctx.Err(), context.Canceled) {
				work(ctx, node)
			}
			return nil
		})
	}
	_ = workers.Wait()
}

// checkHostKeys learns the nodes' host keys, and has the operator accept the unknown ones.
func (c *adoptMachine) checkHostKeys(ctx context.Context, nodes []*newNode) error {
	access := enrol.OwnAccess(c.privateKey)
	access.DefaultKeys = append(access.DefaultKeys, bootstrap.ClientKeyPath(c.env.Store))
	forEach(ctx, c, nodes, func(ctx context.Context, node *newNode) {
		var err error
		for _, address := range node.GetAddresses() {
			target := manualcloud.Target{User: c.user, Name: address, Port: strconv.Itoa(int(c.port))}
			node.host, node.known, err = enrol.Meet(ctx, access, target, append([]string{node.GetName()}, node.GetAliases()...)...)
			if !errors.Is(err, enrol.ErrUnreachable) {
				break
			}
		}
		if err != nil {
			c.report(ctx, node.Adoption, "", err)
		}
	})
	return c.confirmUnknownKeys(ctx, nodes)
}

// confirmUnknownKeys asks about the keys that known_hosts lacks. Under --no-prompt
// it fails those nodes instead, and the others go on.
func (c *adoptMachine) confirmUnknownKeys(ctx context.Context, nodes []*newNode) error {
	const remedy = "add it to known_hosts once you have checked it, or give --accept-new-host-keys"
	unknown := 0
	for _, node := range nodes {
		switch {
		case node.host == nil || node.known:
		case c.prompt.Skip && !c.acceptNewKeys:
			c.fail(node.Adoption, "refused", fmt.Sprintf("the host key of %s, %s, is not in known_hosts; %s", node.host.Name, node.host.Fingerprint(), remedy))
			node.host = nil
		default:
			unknown++
			c.env.Noticef("%s (%s) is not in known_hosts. Its host key is %s.", node.GetName(), node.host.Name, node.host.Fingerprint())
		}
	}
	// A dry run sends nothing that an impostor could use.
	if unknown == 0 || c.acceptNewKeys || c.dryRun || ctx.Err() != nil {
		return ctx.Err()
	}
	err := c.prompt.Confirm(ctx, "Are those the nodes' own keys?")
	if errors.Is(err, command.ErrNoAnswer) {
		return fmt.Errorf("aborted: %w; for each key, %s", command.ErrNoAnswer, remedy)
	}
	return err
}

func (c *adoptMachine) adopt(ctx context.Context, node *newNode) (string, error) {
	if err := node.host.CheckAdoptable(ctx); err != nil {
		return "", err
	}
	if c.dryRun {
		return "would be adopted, through " + node.host.String(), nil
	}
	adopted, err := command.Call(ctx, c.conn.Adoptions().Adopt, &musterv1.AdoptRequest{Model: node.GetModel(), InstanceId: node.GetInstanceId(), Name: node.GetName()})
	if err != nil {
		return "", err
	}
	node.Machine = adopted.GetMachine()
	if script := adopted.GetScript(); script != "" {
		if err := node.host.Install(ctx, script); err != nil {
			return "", err
		}
	}
	return "adopted as " + c.machine(node.Adoption), c.awaitAgent(ctx, node.Adoption)
}

func (c *adoptMachine) takeBack(ctx context.Context, nodes []*musterv1.Adoption) {
	request := &musterv1.TakeBackRequest{Model: c.conn.Model}
	for _, node := range nodes {
		if c.dryRun {
			c.report(ctx, node, "would be taken back as "+c.machine(node), nil)
		} else {
			request.InstanceIds = append(request.InstanceIds, node.GetInstanceId())
		}
	}
	if len(request.GetInstanceIds()) == 0 {
		return
	}
	response, err := command.Call(ctx, c.conn.Adoptions().TakeBack, request)
	if err != nil {
		for _, node := range nodes {
			c.report(ctx, node, "", err)
		}
	}
	forEach(ctx, c, response.GetAdoptions(), func(ctx context.Context, node *musterv1.Adoption) {
		if node.GetStep() == musterv1.AdoptionStep_ADOPTION_STEP_TAKE_BACK {
			c.report(ctx, node, "taken back as "+c.machine(node), c.awaitAgent(ctx, node))
		} else {
			c.leaveAlone(node)
		}
	})
}

// awaitAgent waits until an agent has reported to this cluster.
func (c *adoptMachine) awaitAgent(ctx context.Context, node *musterv1.Adoption) error {
	pause := backoff.Policy{First: 25 * time.Millisecond, Limit: time.Second, Factor: 1.5}.Start(clock.WallClock)
	for {
		status, err := c.conn.ReadStatus(ctx, node.GetModel(), node.GetMachine())
		if temporary := apierror.Unanswered(err) || errors.Is(err, errors.QuotaLimitExceeded); err != nil && !temporary && ctx.Err() == nil {
			return err
		}
		switch machines := status.GetMachines(); {
		case err != nil:
		case len(machines) == 0 || machines[0].GetLife() != musterv1.Life_LIFE_ALIVE:
			return errors.New("it was removed meanwhile")
		case machines[0].GetAgent().GetVersion() != "":
			return nil
		case machines[0].GetFailure().GetFinal():
			return errors.New(machines[0].GetFailure().GetMessage())
		}
		if pause.Wait(ctx) != nil {
			return errors.New(`its agent has not reported; "journalctl -u musterd" on the node says why`)
		}
	}
}

func (c *adoptMachine) leaveAlone(node *musterv1.Adoption) {
	if node.GetStep() == musterv1.AdoptionStep_ADOPTION_STEP_NONE {
		c.print(node, "already "+c.machine(node)+"; nothing was changed", false)
	} else {
		c.fail(node, "refused", cmp.Or(node.GetRefusal(), "this client is too old to adopt it; use a newer muster"))
	}
}

// report gives a node its line, unless the command has been interrupted.
func (c *adoptMachine) report(ctx context.Context, node *musterv1.Adoption, result string, err error) {
	switch {
	case err == nil:
		c.print(node, result, false)
	case ctx.Err() == nil:
		c.fail(node, "failed", command.Message(err))
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		c.fail(node, "failed", fmt.Sprintf("timed out after %s: %s", c.timeout, command.Message(err)))
	}
}

func (c *adoptMachine) fail(node *musterv1.Adoption, verb, reason string) {
	if node.GetMachine() != "" {
		verb += " (" + c.machine(node) + ")"
	}
	c.print(node, verb+": "+reason, true)
}

func (c *adoptMachine) print(node *musterv1.Adoption, text string, failed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if failed {
		c.failed++
	}
	c.printErr = cmp.Or(c.printErr, c.env.Printf("%s: %s", cmp.Or(node.GetName(), node.GetInstanceId()), text))
}

func (c *adoptMachine) machine(node *musterv1.Adoption) string {
	if model := node.GetModel(); model != c.conn.Model && model != "" {
		return fmt.Sprintf("machine %s of model %s", node.GetMachine(), model)
	}
	return "machine " + node.GetMachine()
}

func (c *adoptMachine) outcome(total int) error {
	switch {
	case c.failed == 0:
		return c.printErr
	case c.dryRun:
		return errors.Errorf("%d of %d nodes could not be adopted", c.failed, total)
	default:
		return errors.Errorf("%d of %d nodes failed or were refused, and are left running; the command is safe to repeat", c.failed, total)
	}
}
