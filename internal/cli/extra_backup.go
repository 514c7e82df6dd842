package cli

import "github.com/muster-ha/muster/internal/cli/clustercmd"

func init() {
	extraSubjects = append(extraSubjects, under("Backup and recovery", clustercmd.BackupCommands))
}
