package cli

import "github.com/muster-ha/muster/internal/cli/plugincmd"

func init() { extraSubjects = append(extraSubjects, under("Plugins", plugincmd.Commands)) }
