package adoption

import (
	"fmt"
	"slices"

	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// Step is what an instance needs.
type Step string

// The steps.
const (
	Refuse Step = "refuse"
	// None is for an instance that is a machine already.
	None Step = "none"
	// Adopt marks the instance, and installs an agent on it.
	Adopt Step = "adopt"
	// TakeBack remakes a record that a restore lost, for the agent that is there.
	// The instance is adopted under the claim that it has.
	TakeBack Step = "take-back"
)

// Situation is all that one instance's step depends on.
type Situation struct {
	plugins.Adoptee
	Cluster domain.Cluster
	// Adopter says that the cloud can adopt.
	Adopter bool
	Arches  []string
	// Tenant is the machine, or the attempts, that reserve the instance.
	Tenant domain.Provisioning
	// NoTakingBack is why the instance's record cannot be remade, or nil.
	NoTakingBack error
}

// Decision is a step, with the machine that it is about if that has a number.
type Decision struct {
	Step    Step
	Machine domain.MachineKey
	Refusal string
}

// Decide returns what to do with an instance.
func Decide(s Situation) Decision {
	refuse := func(format string, args ...any) Decision {
		return Decision{Step: Refuse, Machine: s.Tenant.Key, Refusal: fmt.Sprintf(format, args...)}
	}
	instance, machine := s.Instance, s.Tenant.Machine
	current, _ := s.Tenant.Current()
	unfinished := machine != nil && machine.Adopted == instance.ID && !machine.Started()
	switch {
	case machine == nil && len(s.Tenant.Attempts) == 0:
	case machine != nil && machine.Life != domain.Alive:
		return refuse("it is being removed")
	case unfinished:
	case s.NoTakingBack == nil && s.Obstacle == "" && s.Tenant.ReinstalledAs(instance.Mark):
		return Decision{Step: TakeBack, Machine: s.Tenant.Key}
	case machine == nil || current.Node() != instance.ID:
		return refuse("muster is giving it up, or a request to do so may yet reach the cloud; try again in a few minutes")
	case current.Lost, instance.Mark.Claim != "" && instance.Mark.Claim != current.Claim:
		return refuse("the cloud no longer shows it as that machine's; remove the machine with --force --keep-instance first")
	default:
		return Decision{Step: None, Machine: machine.Key}
	}

	mark := instance.Mark
	foreign := plugins.CheckAdoption(mark, s.Cluster.Mark(domain.Attempt{}))
	// A kept instance needs a new agent, but where none can be installed, Keep
	// may be what is left of an earlier take-back.
	needsAgent := unfinished || s.Adopter && mark.Keep
	canProtect := s.Obstacle == "" || mark.Tenure == plugins.Adopted
	switch {
	case s.NoTakingBack == nil && !needsAgent && canProtect:
		return Decision{Step: TakeBack, Machine: domain.MarkedMachine(mark)}
	case !s.Adopter:
		return refuse("%v", s.NoTakingBack)
	case s.Obstacle != "":
		return refuse("%s", s.Obstacle)
	case foreign != nil:
		return refuse("%v", foreign)
	case !slices.Contains(s.Arches, instance.Hardware.Arch):
		return refuse("it is %s, and muster has an agent only for %s", instance.Hardware.Arch, domain.JoinIDs(s.Arches))
	case len(domain.Addresses(instance, "")) == 0:
		return refuse("the cloud knows no address for it")
	}
	return Decision{Step: Adopt, Machine: s.Tenant.Key}
}
