package clustercmd

import (
	"cmp"
	"fmt"

	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/restore"
	"github.com/muster-ha/muster/internal/core/domain"
)

// describeRestore says what a restore will do, and returns the question to ask.
func describeRestore(env *command.Env, say func(string, ...any), job *restore.Restore, about string) (question string, err error) {
	if job.Resumed != nil {
		say("A restore of %s, was interrupted, and its controller is running: machine %s (%s)", about, job.Machine.Key.ID, job.Resumed.Node())
		return fmt.Sprintf("Finish restoring controller %q?", job.Name), nil
	}
	for _, claim := range job.Leftovers {
		say("%s was left by an interrupted restore, and will be released", claim.Node())
	}
	if job.Alive != nil {
		say("The old controllers have quorum, so nothing will be restored")
		return "Release what the interrupted restore left?", nil
	}
	say("Restoring %s, onto machine %s. These models go back to their state at that time:", about, job.Machine.Key.ID)
	for _, model := range job.Models() {
		say("  model %s: %s", model.Name, describe.MachineList(model.Machines))
	}
	say("The old controllers stop being controllers, and are not released: %s", describe.MachineList(job.OldControllers()))
	if job.PredatesRotation() {
		env.Warnf(`this backup is from before rotate-ca, and brings back the old CA; each machine will need "muster readmit-machine", ` +
			`and then the CA must be replaced again; use a later backup if there is one`)
	} else if job.Backup.Secrets.Next != nil {
		env.Warnf(`this backup was taken during rotate-ca, and the restore finishes that; "muster doctor" will name the machines that had not moved`)
	}
	if len(job.Answered.WithoutQuorum) > 0 {
		env.Warnf(`an old controller still answers, at %s; "musterd recover" there would keep the changes made since the backup`,
			domain.JoinIDs(job.Hosts(job.Answered.WithoutQuorum)))
	}
	if len(job.Answered.Silent) > 0 {
		env.Warnf("an old controller accepts connections but does not answer, at %s; if it is only frozen or overloaded, "+
			"bringing it back would keep the changes made since the backup", domain.JoinIDs(job.Hosts(job.Answered.Silent)))
	}
	if len(job.Answered.WithoutQuorum)+len(job.Answered.Silent) == 0 {
		say("None of them can be reached from this client. If they still run, bringing them back would keep the changes made since the backup")
	}
	return fmt.Sprintf("Restore controller %q, and lose every change made since the backup?", job.Name), describeRelease(env, job)
}

// describeRelease says what follows from the choice of agent.
func describeRelease(env *command.Env, job *restore.Restore) error {
	// The first format in which a restore suspends users.
	const suspensionFormat = 2
	own := job.Backup.Cluster.Version
	if job.Upgrade != nil {
		env.Noticef("The controller model will run %s, and other models stay at their release until upgrade-model. "+
			"To keep %[2]s instead, give --agent-version %[2]s", job.Upgrade.Version, own)
		return nil
	}
	format, err := job.Backup.StateFormat()
	if err == nil && format < suspensionFormat {
		env.Warnf("release %s lets in every user of the backup, also those removed since, and forgets a later --keep-instance", own)
	}
	return err
}

// switchTo makes the restored controller current, and says so if commands will
// now act on another model than before.
func switchTo(env *command.Env, name string, result restore.Result) error {
	if result.LostModel != "" {
		env.Warnf("the backup has no model %q, so the current model of %q is now %q", result.LostModel, name, result.Model)
	}
	switch was, err := env.Store.Current(); {
	case err != nil || was == name:
		return err
	case was == "":
		env.Infof("The current model is now %s:%s", name, result.Model)
	default:
		env.Noticef(`The current model is now %s:%s; "muster switch %s" goes back`, name, result.Model, was)
	}
	return env.Store.SetCurrent(name)
}

func reportSurvivors(env *command.Env, job *restore.Restore, survivors restore.Survivors, address string) {
	env.Infof("Machines that were told the new address: %d", survivors.Told)
	subjects := job.Subjects()
	for _, machine := range survivors.Unreached {
		env.Warnf(`%s was not reached (%v); if it runs and stays down, run "musterd redirect %s" on it`,
			subjects[machine.Machine], machine.Why, address)
	}
	for _, machine := range survivors.Held {
		env.Warnf("%s was being added or removed, and is held; unless it starts by itself, run "+
			`"muster retry-provisioning -m %[2]s %[3]s" or "muster remove-machine -m %[2]s %[3]s"`, subjects[machine], job.ModelName(machine.Model), machine.ID)
	}
	for _, instance := range survivors.Unknown {
		env.Warnf("instance %s is marked as this controller's, but the backup has no record of it; it is left running, and "+
			`"muster adopt-machine %s" takes it back`, cmp.Or(instance.Name, string(instance.ID)), instance.ID)
	}
}
