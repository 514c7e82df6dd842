package remotecmd

import (
	"context"
	stderrors "errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/juju/errors"
	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/firstdial"
	"github.com/muster-ha/muster/internal/client/bootstrap"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	// sshFailure is ssh's exit status for a failure of its own.
	sshFailure = 255
	// probeTimeout is how long a machine has to show which of its addresses can be reached.
	probeTimeout = 2 * time.Second
	// hintTimeout bounds a call that only makes an error more helpful.
	hintTimeout = 3 * time.Second
)

// errSignalled ends a connection without a message. ssh hangs up on its ProxyCommand
// whenever it has finished, and that is no fault.
var errSignalled = command.ExitWith(sshFailure)

func sshCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ssh [flags] [USER@](MACHINE | UNIT) [SSH OPTIONS] [COMMAND...]",
		Short: "Log in to a machine, or to a unit's, with ssh",
		Long: `Log in to a machine, or run a command there, with the system's ssh. muster's
flags go before the machine; what follows it is for ssh. A unit, such as web/0 or
web/leader, stands for its machine, and so does any selector that matches just one.

The machine must show a host key that its agent has reported. ssh is offered
muster's own key as well as your usual ones. A container that cannot be reached
is reached through its host. muster exits as ssh does.`,
		Example: `  muster ssh 3
  muster ssh web/leader
  muster ssh web-r3-01
  muster ssh --proxy 3/lxd/0 sudo journalctl -u musterd
  muster ssh 3 -L 8080:localhost:80 -N`,
		Args: command.Needs("machine"),
	}
	target := command.ModelFlags(env, cmd)
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	way := accessFlags(cmd)
	pty := flags.Bool("pty", false, "ask for a terminal, or with =false for none (default: only when there is no command)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		call, err := parseSSHArgs(args)
		if err != nil {
			return command.Usage(err)
		}
		if flags.Changed("pty") {
			call.pty = pty
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		return logIn(cmd.Context(), env, conn, call, *way)
	}
	return cmd
}

// access is the flags that say how to reach a machine.
type access struct{ proxy, unchecked bool }

func accessFlags(cmd *cobra.Command) *access {
	way := &access{}
	cmd.Flags().BoolVar(&way.unchecked, "no-host-key-checks", false, "accept any host key, which lets an impostor in")
	cmd.Flags().BoolVar(&way.proxy, "proxy", false, "connect through a controller's API port")
	return way
}

func logIn(ctx context.Context, env *command.Env, conn *command.Conn, call sshCall, way access) error {
	defer call.discard()
	if err := call.prepare(ctx, env, conn, way); err != nil {
		return err
	}
	program, err := exec.LookPath("ssh")
	if err != nil {
		return errors.New(`there is no ssh on PATH; install OpenSSH's client, or use "muster exec"`)
	}
	args := call.args()
	env.Verbosef("running %s", shellLine(append([]string{program}, args[:len(args)-len(call.command)]...)...))
	status, err := runSSH(ctx, env, program, args)
	return explainExit(ctx, env, conn, status, status == sshFailure, err)
}

// prepare finds the call's machine, and how to reach it and know it. The caller discards the call, even after an error.
func (c *sshCall) prepare(ctx context.Context, env *command.Env, conn *command.Conn, way access) error {
	target, err := conn.SelectMachineOrUnit(ctx, c.target)
	if err != nil {
		return err
	}
	machine, err := command.Call(ctx, conn.SSH().GetSSHTarget, &musterv1.GetSSHTargetRequest{Model: conn.Model, Machine: target})
	if err != nil {
		return err
	}
	if command.NamesUnit(target) {
		target = machine.GetMachine()
	}
	if c.machine, err = domain.ParseMachineID(target); err != nil {
		return err
	}
	c.defaultUser = machine.GetUser()
	if !way.unchecked {
		if c.knownHosts, err = writeKnownHosts(c.machine, machine.GetHostKeys()); err != nil {
			return err
		}
	}
	if err := route(ctx, c, conn, machine.GetAddresses(), way.proxy); err != nil {
		return err
	}
	c.identities = append([]string{bootstrap.ClientKeyPath(env.Store)}, usualIdentities()...)
	// This makes the key if the client has none yet.
	_, err = bootstrap.ClientKey(env.Store)
	return err
}

func (c *sshCall) discard() {
	if c.knownHosts != "" {
		_ = os.Remove(c.knownHosts)
	}
}

// explainExit ends the command as ssh or scp did, with a hint if that may not have been let in.
func explainExit(ctx context.Context, env *command.Env, conn *command.Conn, status int, mayBeRefused bool, err error) error {
	switch {
	case ctx.Err() != nil:
		return errSignalled
	case err != nil || status == 0:
		return err
	}
	if ownKey, err := bootstrap.ClientKey(env.Store); err == nil && mayBeRefused && !modelHasKey(ctx, conn, ownKey.PublicKey()) {
		// Without --user, a key that an admin adds would be the admin's, and outlast this user's access.
		env.Infof("model %q lacks this client's key; whoever may write to the model adds it with: muster add-ssh-key -m %[1]s --user %s %s.pub",
			conn.Model, conn.Record.User, bootstrap.ClientKeyPath(env.Store))
	}
	return command.ExitWith(status)
}

func runSSH(ctx context.Context, env *command.Env, program string, args []string) (status int, _ error) {
	client := exec.CommandContext(ctx, program, args...)
	client.Stdin, client.Stdout, client.Stderr = env.Stdin, env.Stdout, env.Stderr
	// Killed outright, ssh would leave the terminal in raw mode.
	client.Cancel = func() error { return client.Process.Signal(syscall.SIGTERM) }
	err := client.Run()
	if exit, ok := stderrors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, errors.Annotate(err, filepath.Base(program))
}

func writeKnownHosts(machine domain.MachineID, keys []string) (path string, _ error) {
	if len(keys) == 0 {
		return "", errors.Errorf("the agent of machine %s has reported no SSH host key, so the machine cannot be told from an impostor; "+
			"wait for it to start, or give --no-host-key-checks", machine)
	}
	var lines strings.Builder
	for _, key := range keys {
		lines.WriteString(hostAlias(machine) + " " + key + "\n")
	}
	return writeTemporary("muster-known-hosts-", lines.String())
}

func writeTemporary(prefix, content string) (path string, _ error) {
	file, err := os.CreateTemp("", prefix)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	if err = stderrors.Join(err, file.Close()); err != nil {
		return "", stderrors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// route chooses the call's address, and what carries the connection there. A
// container may be behind its host's NAT, where only the host can reach it.
func route(ctx context.Context, call *sshCall, conn *command.Conn, addresses []string, proxy bool) error {
	nested := call.machine.IsContainer()
	call.address = addresses[0]
	if !proxy && (nested || len(addresses) > 1) {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if probe, address, err := firstdial.TCP(ctx, addresses); err == nil {
			call.address = address
			return probe.Close()
		}
	}
	if !proxy && (!nested || call.hasOption("-J")) {
		// ssh may know a way, such as a jump host.
		return nil
	}
	self, err := os.Executable()
	model := "--model=" + conn.Record.Name + ":" + conn.Model
	call.proxy = []string{self, tunnelName, model, string(call.machine)}
	if nested {
		call.proxy = append([]string{self}, call.throughHost(model, fmt.Sprint("--proxy=", proxy), fmt.Sprint("--no-host-key-checks=", call.knownHosts == ""))...)
	}
	return err
}

// usualIdentities are the keys that ssh no longer tries by itself once it is given one.
func usualIdentities() []string {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	var paths []string
	for _, name := range []string{"id_ed25519", "id_ed25519_sk", "id_ecdsa", "id_ecdsa_sk", "id_rsa"} {
		path := filepath.Join(home, ".ssh", name)
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// modelHasKey reports whether a key may log in to the model's machines.
// It is true if the controller does not say.
func modelHasKey(ctx context.Context, conn *command.Conn, key ssh.PublicKey) bool {
	listing, err := command.CallWithin(ctx, hintTimeout, conn.SSH().ListSSHKeys, &musterv1.ListSSHKeysRequest{Model: conn.Model})
	return err != nil || slices.ContainsFunc(listing.GetKeys(), func(k *musterv1.SSHKey) bool { return k.GetFingerprint() == ssh.FingerprintSHA256(key) })
}
