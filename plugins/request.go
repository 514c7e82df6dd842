package plugins

import "io/fs"

// Spec is the instance that a machine needs.
type Spec struct {
	Base        Base
	Constraints Constraints
	Placement   Placement
	// Arches are the architectures that muster has an agent for. No other may
	// be offered or acquired.
	Arches []string
	// Settings has a value for each key of Description.Settings.
	Settings map[string]string
	// LXDProfile, if set, must be in force when the instance first boots, and leave nothing
	// behind once it is released. muster acquires with one only if [Site.AppliesLXDProfiles].
	LXDProfile *LXDProfile `json:",omitempty"`

	// Count, if above 1, is how many candidates muster will pick from the one
	// offer. A provider that remembers its cloud's listings should check that this many are still free.
	Count int `json:",omitempty"`
	// Avoid are instances that muster will not take. A provider that would otherwise offer only
	// these should look further, or offer to create one. It may ignore this: muster checks the offer.
	Avoid []InstanceID `json:",omitempty"`
	// Polling says that muster would rather ask for candidates again than be kept
	// waiting, so that the offer may be Pending.
	Polling bool `json:",omitempty"`
}

// Base is an operating system release, such as ubuntu and 22.04. The zero Base
// asks for the cloud's default.
type Base struct {
	OS      string
	Channel string
}

// Constraints narrow the choice of instance. Zero values ask for nothing.
type Constraints struct {
	Arch           string
	Cores          uint64
	CPUPower       uint64
	MemMiB         uint64
	RootDiskMiB    uint64
	RootDiskSource string
	InstanceRole   string
	InstanceType   string
	VirtType       string
	ImageID        string
	PublicIP       *bool
	// An instance needs all the included Tags and Spaces, and any one of the
	// included Zones.
	Tags   Filter
	Spaces Filter
	Zones  Filter
}

// Filter lists names that are wanted and names that are not.
type Filter struct {
	Include []string
	Exclude []string
}

// Placement pins an instance. At most one field is set.
type Placement struct {
	Zone string
	// Host is a hostname, with or without its domain, or a cluster member.
	Host     string
	Instance InstanceID
}

// Offer is a provider's answer to a Spec.
type Offer struct {
	// Candidates come best first. They include one that creates an instance
	// only if no existing instance will do.
	Candidates []Candidate
	// Shortfall says why there are none, constraint by constraint.
	Shortfall string
	// Pending means that there are none only because the cloud has yet to answer,
	// and that the provider goes on waiting for it. muster asks again in a second.
	Pending bool
	// Room says, by the ID of a candidate that creates, how many more such instances fit
	// there. Only dry runs use it, and they take a place that it lacks to have no limit.
	Room map[string]uint64 `json:",omitempty"`
}

// Candidate is an instance that could be acquired, or a place to create one.
type Candidate struct {
	// ID is the instance's id, or with Create the provider's name for the place.
	ID   string
	Name string
	// Create says that acquiring makes a new instance, so that many machines
	// may choose this candidate.
	Create   bool
	Hardware Hardware
}

// AcquireRequest asks for one instance.
type AcquireRequest struct {
	// Mark holds the claim. A provider may store the whole mark at once.
	Mark Mark
	Spec Spec
	// Candidate is muster's choice, and the same each time a claim is asked
	// for. From a provider that lists only zones, it has only Create and a
	// zone; from one that lists neither, only Create.
	Candidate Candidate
}

// LookupRequest asks what a claim holds.
type LookupRequest struct {
	Claim Claim
	// Candidate is what the claim was acquired with, if known: a hint for
	// clouds that cannot be searched.
	Candidate Candidate
}

// StartRequest asks for an instance to be booted. UserData and Files are two
// ways to install the agent: a provider uses whichever suits its cloud.
type StartRequest struct {
	Instance InstanceID
	Mark     Mark
	Spec     Spec
	// UserData is a cloud-init document. It holds a one-time token.
	UserData []byte
	// Files is empty for a cluster's first machine, whose files come later,
	// through Installer or SSH.
	Files []File
}

// InstallRequest carries the agent to a cluster's first machine.
type InstallRequest struct {
	Instance InstanceID
	Mark     Mark
	Spec     Spec
	Files    []File
}

// Where the agent lives on a host.
const (
	// AgentDir is the agent's data folder.
	AgentDir = "/var/lib/muster"
	// AgentBinary is the agent, within its data folder.
	AgentBinary = "musterd"
	// InstallScript, within AgentDir, makes the agent a running service.
	InstallScript = "install.sh"
	// UninstallScript, within AgentDir, undoes InstallScript and deletes AgentDir.
	UninstallScript = "uninstall.sh"
)

// File belongs in the agent's data folder, which only its owner may read.
//
// On a host with systemd, put the files in AgentDir and run InstallScript with
// sh, as root. Where an instance is just a process, put them in any folder DIR
// and run DIR/musterd --data-dir DIR.
type File struct {
	// Name is a relative path, with slashes, that stays inside the folder.
	Name string
	Mode fs.FileMode
	// Source, if set, is a file on the plugin's host to copy in place of Content.
	Source  string
	Content []byte
}
