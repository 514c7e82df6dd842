package apiserver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/musterv1"
	v1 "github.com/muster-ha/muster/agent/api/musterv1/musterv1connect"
	"github.com/muster-ha/muster/internal/blobs"
	"github.com/muster-ha/muster/internal/blobshare"
	"github.com/muster-ha/muster/internal/domain"
	"github.com/muster-ha/muster/internal/pluginhost"
	"github.com/muster-ha/muster/internal/store"
	"github.com/muster-ha/muster/internal/version"
)

func init() {
	registerPath(http.MethodPut, api.PluginPath, writers, (*server).servePluginUpload)
	registerService(v1.NewPluginServiceHandler, map[string]audience{v1.PluginServiceListPluginsProcedure: readers})
}

const (
	pluginSurveyTimeout = 10 * time.Second
	pluginSpreadTimeout = 5 * time.Minute
)

var cloudTypePattern = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,63}$`)

func (s *server) ListPlugins(ctx context.Context, _ *musterv1.ListPluginsRequest) (*musterv1.ListPluginsResponse, error) {
	binaries, err := store.Read(ctx, s.store, store.Reader.Binaries)
	if err != nil {
		return nil, err
	}
	binaries = slices.DeleteFunc(binaries, func(b domain.Binary) bool { return b.Name == domain.AgentBinary })
	digests := make([]domain.Digest, len(binaries))
	for i, binary := range binaries {
		digests[i] = binary.SHA256
	}
	controllers, members, err := s.answeringMembers(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, pluginSurveyTimeout)
	defer cancel()
	// A member that does not answer is shown as not holding anything.
	holders, _ := blobshare.Survey(ctx, s.Replica, members, digests...)
	response := &musterv1.ListPluginsResponse{}
	for _, binary := range binaries {
		response.Plugins = append(response.Plugins, describePlugin(binary, controllers, holders[binary.SHA256]))
	}
	return response, nil
}

// answeringMembers returns the members of raft that are not known to be down.
func (s *server) answeringMembers(ctx context.Context) (controllers domain.Controllers, members []domain.MemberID, err error) {
	unreachable, err := s.Replica.Unreachable(ctx)
	if err != nil {
		return controllers, nil, err
	}
	controllers, err = store.Read(ctx, s.store, store.Reader.Controllers)
	for _, member := range controllers.Membership.Members {
		if !slices.Contains(unreachable, member.ID) {
			members = append(members, member.ID)
		}
	}
	return controllers, members, err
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

func (s *server) servePluginUpload(w http.ResponseWriter, request *http.Request) {
	added, err := s.addPlugin(request.Context(), strings.TrimPrefix(request.URL.Path, api.PluginPath), http.MaxBytesReader(w, request.Body, api.MaxPluginSize))
	var body []byte
	if err == nil {
		body, err = protojson.Marshal(added)
	}
	if err != nil {
		s.refuse(w, request, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body)
}

// addPlugin commits a plugin only once a majority of the voters hold it, so it
// survives whatever the log survives.
func (s *server) addPlugin(ctx context.Context, sha256 string, content io.Reader) (*musterv1.AddPluginResponse, error) {
	digest, err := domain.ParseDigest(sha256)
	if err != nil {
		return nil, err
	}
	command, err := s.receivePlugin(ctx, digest, content)
	if err != nil {
		return nil, err
	}
	controllers, members, err := s.answeringMembers(ctx)
	if err != nil {
		return nil, err
	}
	spreading, cancel := context.WithTimeout(ctx, pluginSpreadTimeout)
	defer cancel()
	holders, err := blobshare.Spread(spreading, s.Replica, members, digest)
	voters := controllers.Membership.Voters()
	holding := slices.DeleteFunc(slices.Clone(voters), func(voter domain.MemberID) bool { return !slices.Contains(holders[digest], voter) })
	if 2*len(holding) <= len(voters) {
		// The client tries again, since a controller may only be restarting.
		cause, _, _ := strings.Cut(cmp.Or(err, errors.New("the others are unreachable")).Error(), "\n")
		return nil, connect.NewError(connect.CodeUnavailable, errors.New("too few controllers took the plugin: "+cause))
	}
	previous, err := write(ctx, s, command)
	binary := domain.Binary{Name: domain.PluginBinary(command.Type), Arch: command.Arch, SHA256: digest, Size: command.Size}
	return &musterv1.AddPluginResponse{Plugin: describePlugin(binary, controllers, holders[digest]), PreviousSha256: string(previous)}, err
}

// receivePlugin adds the content to this controller's binaries if it runs as a
// plugin here, and otherwise leaves nothing.
func (s *server) receivePlugin(ctx context.Context, digest domain.Digest, content io.Reader) (command store.AddPlugin, err error) {
	folder, err := os.MkdirTemp(string(s.Blobs), "upload-")
	if err != nil {
		return command, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	path := blobs.Dir(folder).Path(digest)
	err = blobs.Dir(folder).Put(digest, content)
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		return command, domain.Invalidf("the file is larger than the %d MiB that a plugin may be", api.MaxPluginSize>>20)
	} else if _, fromDisk := errors.AsType[*fs.PathError](err); fromDisk {
		return command, err
	} else if err != nil {
		return command, invalid(err)
	}
	if err := pluginhost.CheckRuns(path, version.Arch()); err != nil {
		return command, invalid(err)
	}
	ctx, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	description, err := pluginhost.Describe(ctx, path, string(digest))
	if err != nil {
		return command, domain.Invalidf("the file does not run as a muster plugin: %s", strings.TrimPrefix(err.Error(), "plugin "+path+": "))
	}
	if !cloudTypePattern.MatchString(description.Type) {
		return command, domain.Invalidf("the plugin gives %.70q as its type of cloud, which is no name", description.Type)
	}
	info, err := os.Stat(path)
	if err != nil {
		return command, err
	}
	_, err = s.Blobs.Adopt(path)
	return store.AddPlugin{Type: description.Type, Arch: version.Arch(), SHA256: digest, Size: info.Size(), Description: description}, err
}
