package hostbridge

import (
	"encoding/json"
	stderrors "errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/atomicfile"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/netplan"
)

// Dir holds the change that is under way, those that were undone, and copies
// of netplan's files.
type Dir string

// DirIn returns the folder within an agent's data folder.
func DirIn(dataDir string) Dir { return Dir(filepath.Join(dataDir, "bridges")) }

// phase is the step that the guard is taking.
type phase string

// The phases, in order.
const (
	// planned means that nothing has been touched.
	planned  phase = "planned"
	applying phase = "applying"
	watching phase = "watching"
	undoing  phase = "undoing"
)

// Controllers says how to tell whether the cluster can be reached.
type Controllers struct {
	Addresses []string `json:"addresses"`
	CACert    string   `json:"ca-cert"`
}

// record is a change and how far it has come. Only the guard writes it while it
// is under way, and only the agent once it has been undone.
type record struct {
	netplan.Change
	Phase phase `json:"phase"`
	// Controllers are, once the change has begun, only the witnesses.
	Controllers Controllers `json:"controllers"`
	Watch       Watch       `json:"watch"`
	// Halted has the containers that the undoing has stopped, each with its Round then.
	Halted map[domain.MachineID]int `json:"halted,omitempty"`
}

// String names the devices, as in "eth0 into br-eth0".
func (r record) String() string {
	var each []string
	for _, bridge := range r.Bridges {
		each = append(each, bridge.Port+" into "+bridge.Name)
	}
	return strings.Join(each, " and ")
}

func (d Dir) path(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

func (d Dir) pending() string { return d.path("pending.json") }

func (d Dir) undone(bridge string) string { return d.path("undone-" + bridge + ".json") }

// load returns false if there is no such file.
func load(path string) (r record, found bool, err error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, false, nil
	} else if err != nil {
		return r, false, err
	}
	if err := json.Unmarshal(content, &r); err != nil {
		return r, false, errors.Annotatef(err, "%s", path)
	}
	return r, true, nil
}

func save(path string, r record) error {
	content, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return write(path, string(content))
}

// write makes a file that only root may read, as netplan wants, and its folder.
func write(path, content string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return stderrors.Join(atomicfile.Write(path, []byte(content), 0o600), atomicfile.SyncDir(filepath.Dir(dir)))
}
