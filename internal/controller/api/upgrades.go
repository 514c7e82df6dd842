package api

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/binaries/release"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/plugins"
)

// UpgradeService orders upgrades, and follows their progress.
type UpgradeService struct {
	Store    *store.Store
	Replica  SyncProposer
	Self     domain.MemberID
	Writer   *Writer
	Binaries *BinaryService
	Blobs    blobs.Dir
	Presence presence.Reader
}

// shortestHealthTimeout leaves a healthy agent the time to show that it is.
const shortestHealthTimeout = 2 * time.Second

func (s *UpgradeService) UpgradeController(ctx context.Context, request *musterv1.UpgradeControllerRequest) (*musterv1.UpgradeControllerResponse, error) {
	order, err := parseOrder(request)
	if err != nil {
		return nil, err
	}
	setting, err := findModel(ctx, s.Store, domain.ControllerModelName)
	if err != nil {
		return nil, err
	}
	machines, err := s.machinesNotAt(ctx, setting.Model.UUID, order.Version)
	if err != nil {
		return nil, err
	}
	plan, err := writeOrTry(ctx, s.Writer, true, order)
	if err == nil && !request.GetDryRun() {
		if order.Descriptions, err = s.checkPrograms(ctx, order, plan.Taken); err == nil {
			plan, err = write(ctx, s.Writer, order)
		}
	}
	response := &musterv1.UpgradeControllerResponse{
		FromVersion: plan.From, FromFormat: int32(plan.FromFormat), ToFormat: int32(plan.ToFormat), Superseded: plan.Superseded,
		AddedArches: plan.AddedArches, DroppedArches: plan.DroppedArches, Machines: machines,
	}
	for _, binary := range plan.Taken {
		response.Taken = append(response.Taken, &musterv1.Program{
			Name: string(binary.Name), Arch: binary.Arch, Sha256: string(binary.SHA256), Size: binary.Size,
		})
	}
	return response, err
}

func parseOrder(request *musterv1.UpgradeControllerRequest) (order store.OrderUpgrade, err error) {
	order.Version, order.Format = request.GetVersion(), int(request.GetFormat())
	if !version.Valid(order.Version) {
		return order, domain.NotValidf("%.70q is not a version such as 1.2.0", order.Version)
	}
	for _, program := range request.GetPrograms() {
		binary := domain.Binary{Name: domain.BinaryName(program.GetName()), Arch: program.GetArch(), Size: program.GetSize()}
		if binary.SHA256, err = domain.ParseDigest(program.GetSha256()); err != nil {
			return order, err
		}
		twice := slices.ContainsFunc(order.Binaries, func(b domain.Binary) bool { return b.Name == binary.Name && b.Arch == binary.Arch })
		if twice || !release.IsProgram(binary.Name) {
			return order, domain.NotValidf("%.70q is listed twice, or is neither the agent nor a plugin", binary.Name)
		}
		order.Binaries = append(order.Binaries, binary)
	}
	for _, binary := range order.Binaries {
		if !slices.ContainsFunc(order.Binaries, func(b domain.Binary) bool { return b.Name == domain.AgentBinary && b.Arch == binary.Arch }) {
			return order, domain.NotValidf("there is a %s for %.70q, but no agent", binary.Name, binary.Arch)
		}
	}
	order.HealthTimeout, err = parseHealthTimeout(request.GetHealthTimeout())
	return order, err
}

func parseHealthTimeout(given *durationpb.Duration) (time.Duration, error) {
	if given != nil && given.AsDuration() < shortestHealthTimeout {
		return 0, domain.NotValidf("the health timeout must be at least %s", shortestHealthTimeout)
	}
	return given.AsDuration(), nil
}

// checkPrograms checks that uploaded programs are what an order says, and returns
// the descriptions of the plugins that run here.
func (s *UpgradeService) checkPrograms(ctx context.Context, order store.OrderUpgrade, taken []domain.Binary) (descriptions []plugins.Description, err error) {
	if err := s.checkUploaded(ctx, taken); err != nil {
		return nil, err
	}
	// What the order says of the format must be so, even of an agent that the cluster already had.
	for _, binary := range order.Binaries {
		if binary.Name != domain.AgentBinary && !slices.Contains(taken, binary) {
			continue
		}
		if !s.Blobs.Has(binary.SHA256) {
			return nil, replica.ErrNotReady
		}
		path := s.Blobs.Path(binary.SHA256)
		if _, size, err := blobs.Sum(path); err != nil {
			return nil, err
		} else if size != binary.Size {
			return nil, domain.NotValidf("%s for %s has %d bytes, not %d", binary.Name, binary.Arch, size, binary.Size)
		}
		switch {
		case binary.Name == domain.AgentBinary:
			build, arch, err := release.ReadAgent(path)
			if err != nil || arch != binary.Arch || build != (version.Build{Number: order.Version, Format: order.Format}) {
				return nil, domain.NotValidf("the file given as the agent for %.70q is not that of release %s, format %d", binary.Arch, order.Version, order.Format)
			}
		case binary.Arch == version.Arch():
			description, err := describePluginFile(ctx, path, binary.SHA256)
			if err != nil {
				return nil, domain.NotValidf("%s: %v", binary.Name, err)
			}
			if domain.PluginBinary(description.Type) != binary.Name {
				return nil, domain.NotValidf("%s is the plugin for %q", binary.Name, description.Type)
			}
			descriptions = append(descriptions, description)
		}
	}
	return descriptions, nil
}

func (s *UpgradeService) checkUploaded(ctx context.Context, binaries []domain.Binary) error {
	if len(binaries) == 0 {
		return nil
	}
	controllers, holders, err := s.Binaries.survey(ctx, binaries)
	if err != nil {
		return err
	}
	var missing []string
	for _, binary := range binaries {
		if !onMajority(controllers.Membership, holders[binary.SHA256]) {
			missing = append(missing, string(binary.Name)+" for "+binary.Arch)
		}
	}
	if len(missing) > 0 {
		return domain.Conflictf("too few controllers hold %s; upload again", strings.Join(missing, ", "))
	}
	return nil
}

func (s *UpgradeService) UpgradeModel(ctx context.Context, request *musterv1.UpgradeModelRequest) (*musterv1.UpgradeModelResponse, error) {
	setting, err := findModel(ctx, s.Store, request.GetModel())
	if err != nil {
		return nil, err
	}
	order := store.OrderModelUpgrade{Model: setting.Model.UUID, Version: request.GetVersion()}
	if order.Version != "" && !version.Valid(order.Version) {
		return nil, domain.NotValidf("%.70q is not a version such as 1.2.0", order.Version)
	}
	if order.HealthTimeout, err = parseHealthTimeout(request.GetHealthTimeout()); err != nil {
		return nil, err
	}
	machines, err := s.machinesNotAt(ctx, order.Model, setting.Cluster.Version)
	if err != nil {
		return nil, err
	}
	plan, err := writeOrTry(ctx, s.Writer, request.GetDryRun(), order)
	return &musterv1.UpgradeModelResponse{FromVersion: plan.From, ToVersion: plan.To, Machines: machines}, err
}

func (s *UpgradeService) machinesNotAt(ctx context.Context, model domain.ModelUUID, release string) (ids []string, err error) {
	machines, err := store.Read(ctx, s.Store, func(r store.Reader) ([]domain.Machine, error) { return r.Machines(model) })
	for _, machine := range machines {
		if machine.Started() && machine.Life == domain.Alive && machine.Agent.Version != release {
			ids = append(ids, string(machine.Key.ID))
		}
	}
	return ids, err
}
