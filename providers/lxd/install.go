package lxd

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
	"github.com/muster-ha/muster/providers/lxd/internal/rest"
)

const (
	// Files gather in stagingDir, so that the agent's folder is whole or absent.
	stagingDir = plugins.AgentDir + ".incoming"
	// installedFlag keeps a repeat from undoing what the agent has since written.
	installedFlag = plugins.AgentDir + "/.installed"

	exitInstalled = 70
	exitBooting   = 71

	// prepareScript takes the folders to make.
	prepareScript = `
[ ! -e ` + installedFlag + ` ] || exit 70
case $(systemctl is-system-running) in running | degraded) ;; *) exit 71 ;; esac
umask 077
rm -rf ` + stagingDir + ` && mkdir -p "$@"`

	installScript = `
exec >&2
mkdir -p ` + plugins.AgentDir + ` && chmod 700 ` + plugins.AgentDir + ` &&
cp -alf ` + stagingDir + `/. ` + plugins.AgentDir + ` && rm -rf ` + stagingDir + ` &&
cd ` + plugins.AgentDir + ` && sh ` + plugins.AgentDir + `/` + plugins.InstallScript + ` && : >` + installedFlag
)

func (p *provider) Install(ctx context.Context, req plugins.InstallRequest) error {
	folders := []string{stagingDir}
	for _, file := range req.Files {
		if !fs.ValidPath(file.Name) || file.Name == "." {
			return plugins.Errorf(plugins.Invalid, "file name %q leaves the agent's folder", file.Name)
		}
		folders = append(folders, path.Join(stagingDir, path.Dir(file.Name)))
	}
	return p.change(ctx, req.Instance, req.Mark.Claim, func(s *site, r ref) error {
		inst, _, err := s.readClaimed(ctx, r, req.Mark.Claim)
		if err != nil {
			return err
		}
		if err := checkGeneration(inst, req.Mark); err != nil {
			return err
		}
		if !isRunning(inst) {
			return fmt.Errorf("%s is not running", r.id())
		}
		switch status, stderr, err := s.shell(ctx, r, prepareScript, folders...); {
		case err != nil:
			return err
		case status == exitInstalled:
			return nil
		case status == exitBooting:
			return fmt.Errorf("%s is still booting", r.id())
		case status != 0:
			return fmt.Errorf("preparing %s: exit status %d: %s", r.id(), status, stderr)
		}
		for _, file := range req.Files {
			if err := s.push(ctx, r, file); err != nil {
				return fmt.Errorf("copying %s to %s: %w", file.Name, r.id(), err)
			}
		}
		status, stderr, err := s.shell(ctx, r, installScript)
		if err == nil && status != 0 {
			return plugins.Errorf(plugins.Invalid, "%s failed on %s with exit status %d: %s", plugins.InstallScript, r.id(), status, stderr)
		}
		return err
	})
}

func (s *site) push(ctx context.Context, r ref, file plugins.File) error {
	content, err := providerutil.OpenFile(file)
	if err != nil {
		return plugins.Errorf(plugins.Invalid, "%w", err)
	}
	defer func() { _ = content.Close() }()
	return s.api.PushFile(ctx, r.path("files").With("path", path.Join(stagingDir, file.Name)), file.Mode, content)
}

// shell runs a script, and returns its exit status and, if that is not zero,
// the last line of its standard error.
func (s *site) shell(ctx context.Context, r ref, script string, args ...string) (int, string, error) {
	// Later changes to the instance wait for the script, so it must end.
	command := rest.Command{Args: append([]string{"timeout", "600", "sh", "-c", script, "muster"}, args...), RecordOutput: true}
	op, err := s.api.Change(ctx, http.MethodPost, r.path("exec"), command)
	// LXD reports "command not found" and "not executable" as failed operations.
	if status := op.Metadata.Return; status == 0 {
		return 0, "", err
	}
	_, log, _ := strings.Cut(op.Metadata.Output["2"], "/logs/")
	log, _, _ = strings.Cut(log, "?")
	output, err := s.api.Download(ctx, r.path(strings.Split("logs/"+log, "/")...), 1<<20)
	if err != nil {
		output = []byte("its output cannot be read: " + err.Error())
	}
	output = bytes.TrimSpace(output)
	return op.Metadata.Return, string(output[bytes.LastIndexByte(output, '\n')+1:]), nil
}
