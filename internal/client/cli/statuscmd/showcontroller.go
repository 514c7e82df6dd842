package statuscmd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/pem"
	stderrors "errors"
	"fmt"
	"strings"

	"github.com/juju/errors"
	"github.com/spf13/cobra"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/client/cli/describe"
	"github.com/muster-ha/muster/internal/client/clientstore"
	"github.com/muster-ha/muster/internal/core/domain"
)

func showControllerCommand(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show-controller [name]...",
		Short: "Show controllers in full",
		Long: `Show a controller: its addresses, its models, raft's members, and every
controller machine, whether starting, standing by, down or leaving.

Without quorum the answer comes from one controller, and is marked stale.`,
		Example:           "  muster show-controller\n  muster show-controller prod --format json",
		ValidArgsFunction: env.CompleteControllers,
	}
	target := command.ControllerFlag(env, cmd)
	output := command.OutputFlags[map[string]controllerView](env, cmd, "yaml", nil)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.Flags().Changed("controller") {
			return command.Usagef("name controllers or use -c, not both")
		}
		records, err := namedControllers(env, target, args)
		if err != nil {
			return err
		}
		views := map[string]controllerView{}
		var faults []error
		for _, record := range records {
			cluster, err := fetchController(cmd.Context(), env, record)
			if cmd.Context().Err() != nil {
				return cmd.Context().Err()
			}
			view := viewController(record, cluster)
			if err != nil {
				view.Errors = []string{termsafe.Line(command.Message(err))}
				faults = append(faults, errors.Errorf("controller %s: %s", record.Name, command.Message(err)))
			}
			views[record.Name] = view
		}
		return stderrors.Join(append(faults, output.Write(views))...)
	}
	return cmd
}

func namedControllers(env *command.Env, target *command.Target, names []string) ([]clientstore.Controller, error) {
	if len(names) == 0 {
		record, _, err := target.Resolve()
		return []clientstore.Controller{record}, err
	}
	records := make([]clientstore.Controller, len(names))
	for i, name := range names {
		var err error
		if records[i], err = env.Store.Controller(name); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// fetchController also refreshes what the controllers command shows.
func fetchController(ctx context.Context, env *command.Env, record clientstore.Controller) (*musterv1.GetControllerResponse, error) {
	conn, err := env.Connect(record)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	request := &musterv1.GetControllerRequest{}
	cluster, err := command.CallOrStale(ctx, conn.Controller().GetController, request, &request.AllowStale)
	if err != nil {
		return nil, err
	}
	warnIfOutdated(env, cluster.GetStale(), cluster.GetSuperseded())
	if cached := countsOf(cluster); cached != record.Cached {
		conn.Remember(func(c *clientstore.Controller) { c.Cached = cached })
	}
	return cluster, nil
}

type controllerView struct {
	Details      detailsView                      `json:"details" yaml:"details"`
	Machines     byMachine[controllerMachineView] `json:"controller-machines,omitempty" yaml:"controller-machines,omitempty"`
	Models       map[string]modelCountsView       `json:"models,omitempty" yaml:"models,omitempty"`
	CurrentModel string                           `json:"current-model,omitempty" yaml:"current-model,omitempty"`
	Account      accountView                      `json:"account" yaml:"account"`
	Errors       []string                         `json:"errors,omitempty" yaml:"errors,omitempty"`
	Members      []memberView                     `json:"raft-members,omitempty" yaml:"raft-members,omitempty"`
	Destroying   bool                             `json:"destroying,omitempty" yaml:"destroying,omitempty"`
	Stale        string                           `json:"stale,omitempty" yaml:"stale,omitempty"`
	Superseded   string                           `json:"superseded,omitempty" yaml:"superseded,omitempty"`
}

type detailsView struct {
	UUID           string   `json:"uuid" yaml:"uuid"`
	ControllerUUID string   `json:"-" yaml:"controller-uuid"`
	Endpoints      []string `json:"api-endpoints" yaml:"api-endpoints,flow"`
	Cloud          string   `json:"cloud" yaml:"cloud"`
	Region         string   `json:"region,omitempty" yaml:"region,omitempty"`
	AgentVersion   string   `json:"agent-version,omitempty" yaml:"agent-version,omitempty"`
	ModelVersion   string   `json:"controller-model-version,omitempty" yaml:"controller-model-version,omitempty"`
	CAFingerprint  string   `json:"ca-fingerprint,omitempty" yaml:"ca-fingerprint,omitempty"`
	CACert         string   `json:"ca-cert,omitempty" yaml:"ca-cert,omitempty"`
}

type controllerMachineView struct {
	InstanceID  string           `json:"instance-id" yaml:"instance-id"`
	HAStatus    string           `json:"ha-status,omitempty" yaml:"ha-status,omitempty"`
	Primary     bool             `json:"ha-primary,omitempty" yaml:"ha-primary,omitempty"`
	Vote        string           `json:"controller-member-status,omitempty" yaml:"controller-member-status,omitempty"`
	Message     string           `json:"message,omitempty" yaml:"message,omitempty"`
	Maintenance *maintenanceView `json:"maintenance,omitempty" yaml:"maintenance,omitempty"`
}

type modelCountsView struct {
	UUID      string `json:"uuid" yaml:"uuid"`
	ModelUUID string `json:"-" yaml:"model-uuid"`
	Machines  int32  `json:"machine-count,omitempty" yaml:"machine-count,omitempty"`
	Cores     uint64 `json:"core-count,omitempty" yaml:"core-count,omitempty"`
}

type accountView struct {
	User   string `json:"user" yaml:"user"`
	Access string `json:"access,omitempty" yaml:"access,omitempty"`
}

type memberView struct {
	ID      string `json:"id" yaml:"id"`
	Machine string `json:"machine,omitempty" yaml:"machine,omitempty"`
	Voter   bool   `json:"voter" yaml:"voter"`
	Address string `json:"address,omitempty" yaml:"address,omitempty"`
}

// viewController shows only what the client knows if cluster is nil.
func viewController(record clientstore.Controller, cluster *musterv1.GetControllerResponse) controllerView {
	endpoints := record.Addresses
	if cluster != nil {
		endpoints = cluster.GetApiAddresses()
	}
	view := controllerView{
		Details: detailsView{
			UUID: string(record.UUID), ControllerUUID: string(record.UUID), Endpoints: termsafe.Lines(endpoints),
			Cloud: record.Cloud, Region: cmp.Or(cluster.GetRegion(), record.Region),
			AgentVersion: cmp.Or(cluster.GetVersion(), record.Cached.Version), ModelVersion: cluster.GetVersion(),
			CAFingerprint: fingerprint(record.CACert), CACert: record.CACert,
		},
		Machines:     byMachine[controllerMachineView]{},
		Models:       map[string]modelCountsView{},
		CurrentModel: record.CurrentModel,
		Account:      accountView{User: cmp.Or(cluster.GetUser(), record.User), Access: cluster.GetAccess()},
		Destroying:   cluster.GetDestroying(),
		Stale:        staleReason(cluster.GetStale()),
		Superseded:   termsafe.Line(cluster.GetSuperseded()),
	}
	peerAddresses := map[string]string{}
	for _, m := range cluster.GetMachines() {
		peerAddresses[m.GetId()] = m.GetController().GetPeerAddress()
		view.Machines[domain.MachineID(m.GetId())] = &controllerMachineView{
			InstanceID:  termsafe.Line(cmp.Or(m.GetInstance().GetId(), "(unprovisioned)")),
			HAStatus:    describe.HA(m),
			Primary:     m.GetController().GetLeader(),
			Vote:        describe.Vote(m),
			Message:     termsafe.Line(describe.Join(m.GetController().GetMessage(), m.GetFailure().GetMessage())),
			Maintenance: viewMaintenance(m),
		}
	}
	for _, model := range cluster.GetModels() {
		view.Models[model.GetName()] = modelCountsView{
			UUID: model.GetUuid(), ModelUUID: model.GetUuid(), Machines: model.GetMachineCount(), Cores: model.GetCoreCount(),
		}
	}
	for _, member := range cluster.GetMembers() {
		view.Members = append(view.Members, memberView{
			ID: member.GetId(), Machine: member.GetMachine(), Voter: member.GetVoter(), Address: peerAddresses[member.GetMachine()],
		})
	}
	return view
}

func fingerprint(certificate string) string {
	block, _ := pem.Decode([]byte(certificate))
	if block == nil {
		return ""
	}
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(block.Bytes)), " ", ":")
}
