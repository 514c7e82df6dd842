package plugins

import "net/netip"

// ClusterID identifies a cluster of controllers.
type ClusterID string

// Claim identifies one attempt to provision one machine. It is random, and is
// 32 lowercase hexadecimal digits. It is not a secret.
type Claim string

// InstanceID is the cloud's name for an instance.
type InstanceID string

// Mark is the label, stored on an instance, that says which cluster and machine it belongs to.
type Mark struct {
	Cluster ClusterID
	// Generation grows each time the cluster is recovered or restored.
	Generation uint64
	Claim      Claim
	// Model is the UUID of the model, and Machine the machine's id in it. Machine
	// is text to be stored as it is: it ends in "/locked" while the machine is locked.
	Model   string
	Machine string
	// Keep says that an operator wants the instance to outlive the cluster.
	// Providers need only store it, unless they set [Site.SparesKept].
	Keep bool
	// Tenure is Acquired, unless the provider is an [Adopter].
	Tenure Tenure
	// Unused says that muster's agent never joined from the instance, so that its
	// disks hold nothing but the image. It is set only in the mark that is given to
	// an [Eraser]'s Release, and is not stored.
	Unused bool
}

// State is an instance's condition, in the few categories that muster acts on.
type State string

// The states of an instance.
const (
	// StateHeld is acquired and not started. It has nothing to do with the machines
	// that muster holds back after a restore.
	StateHeld    State = "held"
	StateBooting State = "booting"
	StateRunning State = "running"
	// StateStopped is powered off after a start.
	StateStopped State = "stopped"
	// StateFailed means that the boot is over, and did not succeed.
	StateFailed    State = "failed"
	StateReleasing State = "releasing"
	// StateUnknown is anything else; Instance.Message says what.
	StateUnknown State = "unknown"
)

// Instance is a server, virtual machine or container.
type Instance struct {
	ID InstanceID
	// Name is what people call it, such as its hostname.
	Name  string
	State State
	// Message is shown to people, and never parsed.
	Message string
	// Mark is zero until the instance is marked.
	Mark     Mark
	Hardware Hardware
	// Interfaces are those that the cloud gave the instance. Bridges that
	// software on the instance made do not belong here.
	Interfaces []Interface
}

// Hardware describes an instance or a candidate. Zero means not known.
type Hardware struct {
	// Arch is spelled as Debian does: amd64, arm64, ppc64el, s390x, riscv64.
	Arch        string
	Cores       uint64
	MemMiB      uint64
	RootDiskMiB uint64
	Tags        []string
	Zone        string
}

// Interface is one network device. It names its space from the time of
// Acquire, even if it gets its addresses later.
type Interface struct {
	Name      string
	MAC       string
	Space     string
	Addresses []netip.Addr
}

// ReleaseProgress says how far a release has come.
type ReleaseProgress struct {
	// Done says that the claim no longer holds the instance.
	Done bool
	// Kept, with Done, says instead that the instance was left as it is, because
	// its mark has Keep.
	Kept bool
	// Message says what an unfinished release is waiting for.
	Message string
}
