package formats

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// resum brings up to date the checksums in a raft log whose entries have been
// edited. It works them out for itself, so a build that sums otherwise fails.
func resum(t *testing.T, content []byte) []byte {
	path := filepath.Join(t.TempDir(), "log")
	check(t, os.WriteFile(path, content, 0o600))
	log := must(raftboltdb.NewBoltStore(path))(t)
	var summed []*raft.Log
	for index := must(log.FirstIndex())(t); index <= must(log.LastIndex())(t); index++ {
		entry := new(raft.Log)
		if check(t, log.GetLog(index, entry)); len(entry.Extensions) == 0 {
			continue
		}
		covered := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, entry.Index), entry.Term)
		covered = append(append(covered, byte(entry.Type)), entry.Data...)
		entry.Extensions = binary.BigEndian.AppendUint32(nil, crc32.Checksum(covered, crc32.MakeTable(crc32.Castagnoli)))
		summed = append(summed, entry)
	}
	check(t, log.StoreLogs(summed))
	check(t, log.Close())
	if len(summed) == 0 {
		return content
	}
	return must(os.ReadFile(path))(t)
}
