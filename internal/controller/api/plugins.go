package api

import (
	"context"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	agentapi "github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/version"
	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/binaries/release"
	"github.com/muster-ha/muster/internal/controller/blobshare"
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/provision/pluginhost"
	"github.com/muster-ha/muster/plugins"
)

// PluginService lists the cluster's provider plugins, and adds one.
type PluginService struct {
	Store    *store.Store
	Peers    *peer.Network
	Writer   *Writer
	Binaries *BinaryService
	Blobs    blobs.Dir
}

func (s *PluginService) ListPlugins(ctx context.Context, _ *musterv1.ListPluginsRequest) (*musterv1.ListPluginsResponse, error) {
	binaries, err := store.Read(ctx, s.Store, store.Reader.Binaries)
	if err != nil {
		return nil, err
	}
	binaries = slices.DeleteFunc(binaries, func(b domain.Binary) bool {
		name, staged := b.Name.Split()
		return name == domain.AgentBinary || staged != ""
	})
	controllers, holders, err := s.Binaries.survey(ctx, binaries)
	if err != nil {
		return nil, err
	}
	response := &musterv1.ListPluginsResponse{}
	for _, binary := range binaries {
		response.Plugins = append(response.Plugins, describePlugin(binary, controllers, holders[binary.SHA256]))
	}
	return response, nil
}

func describePlugin(binary domain.Binary, controllers domain.Controllers, holders []domain.MemberID) *musterv1.Plugin {
	plugin := &musterv1.Plugin{
		Type: strings.TrimPrefix(string(binary.Name), string(domain.PluginBinary(""))),
		Arch: binary.Arch, Sha256: string(binary.SHA256), Size: binary.Size,
	}
	for _, machine := range controllers.Machines {
		if slices.Contains(holders, machine.Member()) {
			plugin.HeldBy = append(plugin.HeldBy, string(machine.Key.ID))
		} else if machine.WantsRole() {
			plugin.AwaitedBy = append(plugin.AwaitedBy, string(machine.Key.ID))
		}
	}
	return plugin
}

// ServeUpload takes a plugin, and makes it the one for its type of cloud.
func (s *PluginService) ServeUpload(w http.ResponseWriter, request *http.Request) error {
	added, err := s.addPlugin(request.Context(), strings.TrimPrefix(request.URL.Path, agentapi.PluginPath), http.MaxBytesReader(w, request.Body, agentapi.MaxPluginSize))
	if err != nil {
		return err
	}
	body, err := protojson.Marshal(added)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}
	return err
}

func (s *PluginService) addPlugin(ctx context.Context, sha256 string, content io.Reader) (*musterv1.AddPluginResponse, error) {
	digest, err := domain.ParseDigest(sha256)
	if err != nil {
		return nil, err
	}
	command, err := s.receivePlugin(ctx, digest, content)
	if err != nil {
		return nil, err
	}
	controllers, holders, err := s.Binaries.spread(ctx, digest)
	if err != nil {
		return nil, err
	}
	if command.Arch != version.Arch() {
		if command.Description, err = blobshare.Describe(ctx, s.Peers, membersOfArch(controllers, command.Arch), digest); err != nil {
			return nil, domain.NotValidf("no %s controller could run the file as a muster plugin: %v", command.Arch, err)
		}
	}
	if command.Type = command.Description.Type; !release.IsCloudType(command.Type) {
		return nil, domain.NotValidf("the plugin gives %.70q as its type of cloud, which is not a valid name", command.Type)
	}
	previous, err := write(ctx, s.Writer, command)
	binary := domain.Binary{Name: domain.PluginBinary(command.Type), Arch: command.Arch, SHA256: digest, Size: command.Size}
	return &musterv1.AddPluginResponse{Plugin: describePlugin(binary, controllers, holders), PreviousSha256: string(previous)}, err
}

func membersOfArch(controllers domain.Controllers, arch string) (members []domain.MemberID) {
	for _, machine := range controllers.Machines {
		if controllers.Membership.Has(machine.Member()) && machine.Attempt.Instance.Hardware.Arch == arch {
			members = append(members, machine.Member())
		}
	}
	return members
}

// receivePlugin adds the content to this controller's binaries if it runs as a
// plugin here, or is for another controller's architecture. Otherwise it leaves nothing.
func (s *PluginService) receivePlugin(ctx context.Context, digest domain.Digest, content io.Reader) (command store.AddPlugin, err error) {
	folder, err := os.MkdirTemp(string(s.Blobs), "upload-")
	if err != nil {
		return command, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	if err := receive(blobs.Dir(folder), digest, content); err != nil {
		return command, err
	}
	path := blobs.Dir(folder).Path(digest)
	controllers, err := store.Read(ctx, s.Store, store.Reader.Controllers)
	if err != nil {
		return command, err
	}
	command.SHA256, command.Arch = digest, version.Arch()
	if arch, err := release.ArchOf(path); err == nil && arch != command.Arch && len(membersOfArch(controllers, arch)) > 0 {
		command.Arch = arch
	} else if command.Description, err = describePluginFile(ctx, path, digest); err != nil {
		return command, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return command, err
	}
	command.Size = info.Size()
	_, err = s.Blobs.Adopt(path)
	return command, err
}

// describePluginFile runs a file as a plugin, and refuses one that is none.
func describePluginFile(ctx context.Context, path string, digest domain.Digest) (plugins.Description, error) {
	if err := pluginhost.CheckRuns(path, version.Arch()); err != nil {
		return plugins.Description{}, invalid(err)
	}
	ctx, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	description, err := pluginhost.Describe(ctx, path, string(digest))
	if err != nil {
		err = domain.NotValidf("the file does not run as a muster plugin: %s", strings.TrimPrefix(err.Error(), "plugin "+path+": "))
	}
	return description, err
}
