package machinecmd

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/provision/userdata"
)

type adoptMachine struct {
	env    *command.Env
	prompt *command.Prompt

	tags             []string
	user, privateKey string
	parallel         int
	timeout          time.Duration
	dryRun           bool
	acceptNewKeys    bool

	conn *command.Conn
	port uint32
	// mu keeps lines whole, and guards the rest.
	mu       sync.Mutex
	failed   int
	printErr error
}

func adoptCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt-machine [<host>...]",
		Short: "Bring deployed nodes under muster, without redeploying them",
		Long: `Add nodes that are already deployed as machines, by hostname or system id. The
command logs in to each as you would with ssh, installs the agent, and waits for
that to start. Nothing else on the node changes, and a Juju agent may stay.

Removing such a machine leaves its node deployed, unless remove-machine is given
--release. Nothing else ever releases it.

The command also takes back the instances that doctor reports as unknown after a
restore, on any cloud. Those need no SSH and get their old numbers. They too are
released only with --release.

Host keys that known_hosts lacks are listed, with one question for them all.

There is a line for each node. One that fails does not stop the others, and the
command is safe to repeat.`,
		Example: `  muster adopt-machine node1 node2.maas 4y3hbp
  muster adopt-machine --tag compute --dry-run`,
		Args: cobra.ArbitraryArgs,
	}
	c := &adoptMachine{env: env, prompt: command.PromptFlag(env, cmd)}
	cmd.Flags().Lookup("no-prompt").Usage = "do not ask; a node that known_hosts lacks fails, unless --accept-new-host-keys is given"
	flags := cmd.Flags()
	flags.StringSliceVar(&c.tags, "tag", nil, "also adopt every deployed node that has all these `tags`")
	flags.StringVar(&c.user, "user", userdata.User, "the `user` to log in as: root, or one with sudo")
	flags.StringVar(&c.privateKey, "private-key", "", "the key `file` to log in with (default: ssh-agent's, ~/.ssh/id_* and the client's own)")
	flags.BoolVar(&c.acceptNewKeys, "accept-new-host-keys", false, "trust the host keys that known_hosts lacks, without checking or asking")
	flags.IntVar(&c.parallel, "parallel", 16, "how many nodes to work on at once")
	flags.DurationVar(&c.timeout, "timeout", 10*time.Minute, "how long to wait for each node")
	flags.BoolVar(&c.dryRun, "dry-run", false, "log in to each node and say what would be done, and change nothing")
	flags.Bool("wait", true, "accepted, since the command always waits")
	cmd.PreRunE, cmd.RunE = c.validate, command.ModelFlags(env, cmd).Connected(c.run)
	return cmd
}

func (c *adoptMachine) validate(_ *cobra.Command, hosts []string) error {
	switch {
	case len(hosts)+len(c.tags) == 0:
		return command.Usagef("name the nodes to adopt, or give --tag")
	case slices.Contains(hosts, ""), slices.Contains(c.tags, ""), c.user == "":
		return command.Usagef("a host, tag or user cannot be empty")
	case slices.ContainsFunc(hosts, func(host string) bool { return strings.Contains(host, "@") }):
		return command.Usagef("name each node as the cloud does, and the login with --user")
	case c.parallel < 1:
		return command.Usagef("--parallel must be at least 1")
	case c.timeout <= 0:
		return command.Usagef("--timeout must be more than zero")
	}
	return nil
}

func (c *adoptMachine) run(ctx context.Context, conn *command.Conn, hosts []string) error {
	plan, err := command.Call(ctx, conn.Adoptions().PlanAdoption, &musterv1.PlanAdoptionRequest{Model: conn.Model, Hosts: hosts, Tags: c.tags})
	if err != nil {
		return err
	}
	if len(plan.GetAdoptions()) == 0 {
		return errors.Errorf("no deployed node that muster's credential can see is tagged %s", strings.Join(c.tags, " and "))
	}
	c.conn, c.port = conn, plan.GetSshPort()
	err = c.carryOut(ctx, plan.GetAdoptions())
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted; every node is left running; run the same command again to finish")
	case err == nil && c.dryRun:
		c.env.NoteDryRun()
	}
	return cmp.Or(err, c.outcome(len(plan.GetAdoptions())))
}
