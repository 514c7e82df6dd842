package replica

import (
	stderrors "errors"
	"os"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// logFile is the bbolt file of raft's log, term and vote. bbolt maps it into memory,
// so damage while it is open would kill the process. Here it gives a DamageError.
type logFile struct {
	bolt *raftboltdb.BoltStore
	// unmapped is the same file, read without risk of a fault.
	unmapped *os.File
}

func openLogFile(path string) (*logFile, error) {
	unmapped, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &logFile{unmapped: unmapped}
	err = catchFault(func() (err error) {
		f.bolt, err = openBolt(path)
		return err
	})
	if err != nil {
		return nil, stderrors.Join(err, unmapped.Close())
	}
	return f, nil
}

func (f *logFile) Close() error { return stderrors.Join(f.bolt.Close(), f.unmapped.Close()) }

// use checks the header first. bbolt reads that under locks that a panic would
// leave held, and it would append to a file that has lost its end.
func (f *logFile) use(call func() error) error {
	if _, err := checkBoltHeader(f.unmapped); err != nil {
		return err
	}
	return catchFault(call)
}

func readLogFile[T any](f *logFile, read func() (T, error)) (value T, err error) {
	err = f.use(func() (err error) {
		value, err = read()
		return err
	})
	return value, err
}

func (f *logFile) FirstIndex() (uint64, error) { return readLogFile(f, f.bolt.FirstIndex) }

func (f *logFile) LastIndex() (uint64, error) { return readLogFile(f, f.bolt.LastIndex) }

func (f *logFile) GetLog(index uint64, log *raft.Log) error {
	return f.use(func() error { return f.bolt.GetLog(index, log) })
}

func (f *logFile) StoreLog(log *raft.Log) error { return f.StoreLogs([]*raft.Log{log}) }

func (f *logFile) StoreLogs(logs []*raft.Log) error {
	return f.use(func() error { return f.bolt.StoreLogs(logs) })
}

func (f *logFile) DeleteRange(from, to uint64) error {
	return f.use(func() error { return f.bolt.DeleteRange(from, to) })
}

func (f *logFile) Get(key []byte) ([]byte, error) {
	return readLogFile(f, func() ([]byte, error) { return f.bolt.Get(key) })
}

func (f *logFile) Set(key, value []byte) error {
	return f.use(func() error { return f.bolt.Set(key, value) })
}

func (f *logFile) GetUint64(key []byte) (uint64, error) {
	return readLogFile(f, func() (uint64, error) { return f.bolt.GetUint64(key) })
}

func (f *logFile) SetUint64(key []byte, value uint64) error {
	return f.use(func() error { return f.bolt.SetUint64(key, value) })
}
