package remotecmd

import (
	"bytes"
	"encoding/json"
	"io"
	"os"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

var profiles = map[string]musterv1.Inspection{
	"goroutine": musterv1.Inspection_INSPECTION_GOROUTINE,
	"heap":      musterv1.Inspection_INSPECTION_HEAP,
	"cpu":       musterv1.Inspection_INSPECTION_CPU,
}

func engineReportCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "engine-report MACHINE",
		Short: "Show the workers of a machine's agent, or profile it",
		Long: `Show each worker of a machine's agent: its state, its inputs, how often it has
started, and why it last failed.

With --profile, fetch a profile of the agent instead. goroutine is text. heap
and cpu, which takes 10 seconds, are files for "go tool pprof", and need -o.`,
		Example: `  muster engine-report 3
  muster engine-report 3/lxd/0 --profile goroutine
  muster engine-report 0 --profile heap -o heap.pprof`,
		Args: cobra.MatchAll(command.One("machine"), command.Selectors),
	}
	target := command.ModelFlags(env, cmd)
	output := command.OutputFlags[any](env, cmd, "yaml", nil)
	profile := cmd.Flags().String("profile", "", "the `kind` of profile to fetch: goroutine, heap or cpu")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		inspection, profiling := profiles[*profile]
		path := output.Path()
		switch {
		case !profiling && cmd.Flags().Changed("profile"):
			return command.Usagef("bad value %q for --profile: want one of goroutine, heap, cpu", *profile)
		case profiling && cmd.Flags().Changed("format"):
			return command.Usagef("--format cannot be used with --profile")
		case profiling && inspection != musterv1.Inspection_INSPECTION_GOROUTINE && path == "":
			return command.Usagef("a %s profile is binary; give -o FILE", *profile)
		}
		conn, err := target.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		id, err := conn.SelectMachine(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		found, err := command.Call(cmd.Context(), conn.Remote().Inspect, &musterv1.InspectRequest{Model: conn.Model, Machine: id, Inspection: inspection})
		switch {
		case err != nil:
			return err
		case profiling && path != "":
			return os.WriteFile(path, found.GetContent(), 0o600)
		case profiling:
			_, err = io.WriteString(env.Stdout, termsafe.Text(string(found.GetContent())))
			return err
		}
		var report any
		decoder := json.NewDecoder(bytes.NewReader(found.GetContent()))
		decoder.UseNumber()
		if err := decoder.Decode(&report); err != nil {
			return errors.Annotatef(err, "machine %s sent a malformed report", id)
		}
		return output.Write(presentable(report))
	}
	return cmd
}

// presentable makes decoded JSON safe for a terminal, drops null fields, and keeps whole numbers whole.
func presentable(value any) any {
	switch value := value.(type) {
	case map[string]any:
		safe := make(map[string]any, len(value))
		for key, item := range value {
			if item != nil {
				safe[termsafe.Line(key)] = presentable(item)
			}
		}
		return safe
	case []any:
		for i, item := range value {
			value[i] = presentable(item)
		}
	case string:
		return machineText(value)
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		if fraction, err := value.Float64(); err == nil {
			return fraction
		}
	}
	return value
}
