package configinput

import (
	"context"
	"io"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/yamlfile"
	"github.com/muster-ha/muster/internal/client/cli/command"
)

// ReadFile parses a config file, or stdin for "-". It warns of one that is empty.
func ReadFile(ctx context.Context, env *command.Env, path string) (yamlfile.Node, error) {
	file, err := command.Interruptibly(ctx, func() (yamlfile.Node, error) {
		if path != "-" {
			return yamlfile.Read(path)
		}
		data, err := io.ReadAll(io.LimitReader(env.Stdin, yamlfile.MaxSize+1))
		if err != nil {
			return yamlfile.Node{}, errors.Annotate(err, "reading stdin")
		}
		return yamlfile.Parse("stdin", data)
	})
	if err == nil && file.IsNull() {
		env.Warnf("%s is empty, so it sets nothing", file.File())
	}
	return file, err
}
