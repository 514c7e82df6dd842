package cli

import (
	"github.com/muster-ha/muster/internal/cli/applycmd"
	"github.com/muster-ha/muster/internal/cli/modelcmd"
)

func init() { extraSubjects = append(extraSubjects, under("Models", modelcmd.Commands, applycmd.Commands)) }
