package replica

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"runtime/debug"

	"github.com/hashicorp/raft"
	"github.com/juju/errors"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksumOf is the CRC-32C of an entry's index, term, type and data. It goes in
// the entry's Extensions, which raft and format 1's releases pass on unread.
func checksumOf(log *raft.Log) []byte {
	header := binary.BigEndian.AppendUint64(make([]byte, 0, 17), log.Index)
	header = append(binary.BigEndian.AppendUint64(header, log.Term), byte(log.Type))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(header, castagnoli), castagnoli, log.Data))
}

func hasChecksum(log *raft.Log) bool { return len(log.Extensions) > 0 }

func failsChecksum(log *raft.Log) bool {
	return hasChecksum(log) && !bytes.Equal(log.Extensions, checksumOf(log))
}

// checkedLog gives a checksum to each entry that it stores without one, and
// checks each that it reads. A leader stores an entry before it sends it, so the
// checksum is made once, and travels with the entry.
type checkedLog struct {
	raft.LogStore
}

func (l checkedLog) StoreLog(log *raft.Log) error { return l.StoreLogs([]*raft.Log{log}) }

func (l checkedLog) StoreLogs(logs []*raft.Log) error {
	for _, log := range logs {
		if !hasChecksum(log) {
			log.Extensions = checksumOf(log)
		}
	}
	return l.LogStore.StoreLogs(logs)
}

// GetLog fails with a DamageError, unless the entry is outside the log.
func (l checkedLog) GetLog(index uint64, log *raft.Log) error {
	// Decoding leaves alone the fields that a damaged entry does not name.
	*log = raft.Log{}
	err := l.LogStore.GetLog(index, log)
	if errors.Is(err, raft.ErrLogNotFound) {
		if !l.spans(index) {
			return err
		}
		// It may have been appended meanwhile.
		err = l.LogStore.GetLog(index, log)
	}
	switch {
	case isDamage(err):
		return err
	case errors.Is(err, raft.ErrLogNotFound):
		return damagef("entry %d is missing from the raft log", index)
	case err != nil, log.Index != index:
		return damagef("entry %d of the raft log cannot be read", index)
	case failsChecksum(log):
		return damagef("entry %d of the raft log fails its checksum", index)
	}
	return nil
}

func (l checkedLog) spans(index uint64) bool {
	first, firstErr := l.FirstIndex()
	last, lastErr := l.LastIndex()
	// A log that cannot say where it ends cannot show that an entry is outside it.
	return firstErr != nil || lastErr != nil || last > 0 && first <= index && index <= last
}

// catchFault turns into a DamageError the panic, or the fault in mapped memory,
// with which bbolt and raft meet bytes that they did not write.
func catchFault(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damagef("the raft log cannot be read: %v", cause)
		}
	}()
	return use()
}

// checkArrivals refuses entries that were damaged before they came, which only a
// leader of format 1 can send. They say nothing about this member's own disk.
func checkArrivals(logs []*raft.Log) error {
	for _, log := range logs {
		if failsChecksum(log) {
			return errors.Errorf("the leader's entry %d fails its checksum", log.Index)
		}
	}
	return nil
}
