package command

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/core/domain"
)

const (
	modelVariable      = "MUSTER_MODEL"
	controllerVariable = "MUSTER_CONTROLLER"
)

// Target is the controller and model that a command acts on. Flags come first,
// then MUSTER_MODEL and MUSTER_CONTROLLER, then whatever is current.
type Target struct {
	env               *Env
	controller, model string
}

// ModelFlags gives a command -m and -c.
func ModelFlags(env *Env, cmd *cobra.Command) *Target {
	target := ControllerFlag(env, cmd)
	cmd.Flags().VarP(nameFlag{&target.model}, "model", "m", "the model to act on, as [controller:]model")
	return target
}

// ControllerFlag gives a command -c.
func ControllerFlag(env *Env, cmd *cobra.Command) *Target {
	target := &Target{env: env}
	cmd.Flags().VarP(nameFlag{&target.controller}, "controller", "c", "the controller to act on")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("controller", env.CompleteControllers)
	return target
}

// nameFlag refuses an empty name, so that a script's unset variable cannot
// turn a command on whatever happens to be current.
type nameFlag struct{ name *string }

func (f nameFlag) String() string { return *f.name }
func (f nameFlag) Type() string   { return "name" }

func (f nameFlag) Set(name string) error {
	if name == "" || name == ":" {
		return errors.New("want a name")
	}
	*f.name = name
	return nil
}

// CompleteControllers offers the controllers' names to a shell.
func (e *Env) CompleteControllers(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if e.OpenStore() != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	names, err := e.Store.Names()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// NamedModel returns the model that -m names, or "".
func (t *Target) NamedModel() string {
	_, model := SplitModel(t.model)
	return t.withoutOwner(model)
}

// withoutOwner reads a model's name as the user of the target's controller.
func (t *Target) withoutOwner(model string) string {
	if !strings.Contains(model, "/") {
		return model
	}
	// With no controller there is no user, and connecting reports why.
	controller, _, _ := t.Resolve()
	return domain.BareModelName(model, domain.UserName(controller.User))
}

// Pin aims the target at the [controller:]model that a file names, whichever is
// current. It refuses a flag or a variable that names another.
func (t *Target) Pin(pinned string) error {
	controller, model, err := choose(t.controller, t.model, os.Getenv(controllerVariable), os.Getenv(modelVariable))
	if err != nil {
		return err
	}
	pinnedController, pinnedModel := SplitModel(pinned)
	aimed := Target{env: t.env, controller: cmp.Or(pinnedController, controller), model: pinnedModel}
	switch {
	case model != "" && aimed.withoutOwner(model) != aimed.withoutOwner(pinnedModel):
		return errors.Errorf("the file is for model %q, but -m or %s names %q; nothing was changed", pinned, modelVariable, model)
	case controller != "" && pinnedController != "" && controller != pinnedController:
		return errors.Errorf("the file is for model %q, but a flag or a variable names controller %q; nothing was changed", pinned, controller)
	}
	*t = aimed
	return nil
}

// Resolve returns the target's controller, and its model's name.
func (t *Target) Resolve() (clientstore.Controller, string, error) {
	name, model, err := choose(t.controller, t.model, os.Getenv(controllerVariable), os.Getenv(modelVariable))
	if err != nil {
		return clientstore.Controller{}, "", err
	}
	if name == "" {
		if name, err = currentController(t.env.Store); err != nil {
			return clientstore.Controller{}, "", err
		}
	}
	controller, err := t.env.Store.Controller(name)
	model = domain.BareModelName(model, domain.UserName(controller.User))
	return controller, cmp.Or(model, controller.CurrentModel, domain.ControllerModelName), err
}

// Connect returns a client for the target, which the caller closes.
func (t *Target) Connect() (*Conn, error) {
	controller, model, err := t.Resolve()
	if err != nil {
		return nil, err
	}
	conn, err := t.env.Connect(controller)
	if err != nil {
		return nil, err
	}
	conn.Model = model
	return conn, nil
}

// Connected returns a command's RunE that connects to the target, calls run, and closes
// the connection. Check the command line in PreRunE, so that bad usage is reported
// even where there is no controller.
func (t *Target) Connected(run func(ctx context.Context, conn *Conn, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		conn, err := t.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		return run(cmd.Context(), conn, args)
	}
}

// DefaultTarget is the target of a command that has neither -m nor -c.
func (e *Env) DefaultTarget() *Target { return &Target{env: e} }

// choose picks a controller and a model. Either is "" if the current one is meant.
func choose(controllerFlag, modelFlag, controllerEnv, modelEnv string) (controller, model string, err error) {
	qualifier, model := SplitModel(modelFlag)
	if qualifier != "" && controllerFlag != "" && qualifier != controllerFlag {
		return "", "", Usagef("-c names controller %q but -m names %q", controllerFlag, qualifier)
	}
	controller = cmp.Or(controllerFlag, qualifier)
	envQualifier, envModel := SplitModel(modelEnv)
	if controller == "" && envQualifier != "" && controllerEnv != "" && envQualifier != controllerEnv {
		return "", "", errors.Errorf("%s names controller %q but %s names %q", controllerVariable, controllerEnv, modelVariable, envQualifier)
	}
	envController := cmp.Or(envQualifier, controllerEnv)
	controller = cmp.Or(controller, envController)
	// The environment's model says nothing about another controller.
	if modelFlag == "" && (envController == "" || envController == controller) {
		model = envModel
	}
	return controller, model, nil
}

// OverridingVariable names the variable, if any, that keeps commands from
// acting on a controller's current model.
func OverridingVariable(controller string) string {
	if os.Getenv(modelVariable) != "" {
		return modelVariable
	}
	if named := os.Getenv(controllerVariable); named != "" && named != controller {
		return controllerVariable
	}
	return ""
}

// SplitModel reads [controller:]model.
func SplitModel(text string) (controller, model string) {
	if controller, model, ok := strings.Cut(text, ":"); ok {
		return controller, model
	}
	return "", text
}

func currentController(store *clientstore.Store) (string, error) {
	current, err := store.Current()
	if err != nil || current != "" {
		return current, err
	}
	names, err := store.Names()
	switch {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", errors.New(`there is no controller; create one with "muster bootstrap"`)
	default:
		return "", errors.Errorf("no controller is current; choose one with -c or %s: %s", controllerVariable, strings.Join(names, ", "))
	}
}
