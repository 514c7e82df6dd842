package cli

import "github.com/muster-ha/muster/internal/cli/doctorcmd"

func init() { extraSubjects = append(extraSubjects, under("Health", doctorcmd.Commands)) }
