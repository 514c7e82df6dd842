package agentconfig

import (
	"bytes"
	"crypto/tls"
	stderrors "errors"
	"io"
	"os"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/base/notify"
	"github.com/muster-ha/muster/internal/machine/unitfiles"
)

// ErrRemoved means that the machine has been removed from its cluster.
var ErrRemoved = errors.New("the machine has been removed")

// Live is the config of a running agent, kept in step with its file.
type Live struct {
	dir   Dir
	trial io.Writer

	mu      sync.Mutex
	current notify.Value[Config]
	erased  bool

	damaged    notify.Value[stoppedReplica]
	superseded notify.Value[Superseded]
}

// Open reads the config in a data folder.
func Open(dir Dir) (*Live, error) {
	config, err := readFile[Config](dir.Path(ConfigFile))
	if err != nil {
		return nil, err
	}
	live := &Live{dir: dir}
	live.current.Set(config)
	live.superseded.Set(Superseded{Supersession: dir.readSupersession()})
	return live, nil
}

// Write puts a config in a data folder that no agent is using.
func Write(dir Dir, config Config) error {
	file, err := config.File()
	if err != nil {
		return err
	}
	return errors.Annotatef(atomicfile.Write(dir.Path(file.Name), file.Content, file.Mode), "saving %s", file.Name)
}

// Dir returns the data folder.
func (l *Live) Dir() Dir { return l.dir }

// Get returns the config, which the caller must not modify.
func (l *Live) Get() Config {
	config, _ := l.current.Get()
	return config
}

// Watch returns the config, and a channel that closes when it changes.
func (l *Live) Watch() (Config, <-chan struct{}) { return l.current.Get() }

// CACert returns the CAs that the machine trusts at present, in PEM.
func (l *Live) CACert() string { return l.Get().CACert }

// Certificate returns the machine's present certificate.
func (l *Live) Certificate() (*tls.Certificate, error) { return l.Get().TLSCertificate() }

// Update saves the config if change alters it. The function gets a shallow copy: it
// must replace maps, slices and pointers, not write through them.
func (l *Live) Update(change func(*Config)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.erased {
		return ErrRemoved
	}
	config := l.Get()
	before, err := config.File()
	if err != nil {
		return err
	}
	change(&config)
	after, err := config.File()
	if err != nil || bytes.Equal(before.Content, after.Content) {
		return err
	}
	if err := Write(l.dir, config); err != nil {
		return err
	}
	l.current.Set(config)
	return nil
}

// MarkRemoved records that the machine is gone, and stops further updates.
func (l *Live) MarkRemoved() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.erased = true
	return atomicfile.Write(l.dir.Path(RemovedFile), []byte("This machine was removed from its cluster.\n"), 0o600)
}

// Removed reports whether the folder is that of a removed machine.
func (d Dir) Removed() bool {
	_, err := os.Stat(d.Path(RemovedFile))
	return err == nil
}

// EraseController deletes what only a controller holds. It leaves the states
// that were kept from earlier generations.
func (d Dir) EraseController() error {
	return stderrors.Join(os.RemoveAll(d.Replica()), os.RemoveAll(string(d.Blobs())), os.RemoveAll(d.Path(SeedFile)), os.RemoveAll(d.Path(BackupFile)))
}

// Erase deletes every copy of the state, and every secret. It leaves the units' storage.
func (d Dir) Erase() error {
	return stderrors.Join(d.EraseController(), d.eraseKept(), unitfiles.Root(d).Erase(), os.RemoveAll(d.Path(ConfigFile)))
}

var (
	// ErrUpgrade means that the agent is to stop its workers and try another release.
	ErrUpgrade = errors.New("another release is to be tried")
	// ErrTrialPassed means that an agent on trial has been found healthy.
	ErrTrialPassed = errors.New("the release has passed its trial")
	// ErrRestart means that the agent is to stop its workers and start afresh.
	ErrRestart = errors.New("the agent is to restart")
)

// EndsAgent reports whether a worker's error stops every worker.
func EndsAgent(err error) bool {
	return errors.Is(err, ErrRemoved) || errors.Is(err, ErrUpgrade) || errors.Is(err, ErrTrialPassed) || errors.Is(err, ErrRestart)
}

// PutOnTrial marks the agent as a new release that the old one is watching. It
// must be called before any worker starts.
func (l *Live) PutOnTrial(notes io.Writer) { l.trial = notes }

// OnTrial reports whether the old release may yet take over again. Till then
// the agent must write no file that the old one cannot read.
func (l *Live) OnTrial() bool { return l.trial != nil }

// TrialNotes is where an agent on trial tells the old release, a line at a
// time, what it is waiting for.
func (l *Live) TrialNotes() io.Writer { return l.trial }
