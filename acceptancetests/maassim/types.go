package maassim

import (
	"github.com/muster-ha/muster/acceptancetests/maassim/internal/api"
	"github.com/muster-ha/muster/acceptancetests/maassim/internal/boot"
	"github.com/muster-ha/muster/acceptancetests/maassim/internal/inventory"
	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

type (
	// Inventory is everything a simulated MAAS manages.
	Inventory = inventory.Inventory
	// Node describes a machine in an Inventory.
	Node = inventory.Node
	// Disk describes a Node's block device.
	Disk = inventory.Disk
	// VMHost describes a hypervisor in an Inventory.
	VMHost = inventory.VMHost

	// Booter provides the hardware behind deployments.
	Booter = boot.Booter
	// Host is one deployment of one node, made by a Booter.
	Host = boot.Host
	// Deployment is what a Booter is asked to install.
	Deployment = boot.Deployment
	// NIC is a network interface in a Deployment.
	NIC = boot.NIC

	// Request is an API request as the simulator saw it.
	Request = api.Request
	// Match selects requests. The zero value selects all.
	Match = api.Match
	// Fault is what goes wrong with matching requests.
	Fault = api.Fault
	// Failure is an error that a Fault answers with.
	Failure = api.Failure
	// Hook is a function that a Fault runs while a request waits.
	Hook = api.Hook
	// Faults makes API requests fail, wait or answer wrongly.
	Faults = api.Faults
	// Hold is a request kept waiting while a test does something else.
	Hold = api.Hold
	// Injection is a Fault that has been injected.
	Injection = api.Injection

	// Operator changes the simulated MAAS from outside its API.
	Operator = region.Operator
	// Tenant is someone other than the software under test, who deploys a node.
	Tenant = region.Tenant
	// Status is MAAS's numeric machine status.
	Status = region.Status
	// NodeState is a node's present state, agent_name included.
	NodeState = region.NodeState
	// Composition records the making of a VM.
	Composition = region.Composition
	// Release records a release request that acted on a node.
	Release = region.Release
)

// Always is the Count of a Fault that lasts until it is removed.
const Always = api.Always

// The failures.
const (
	// DatabaseConflict is a 409 with Retry-After.
	DatabaseConflict = api.DatabaseConflict
	// InternalError is a 500.
	InternalError = api.InternalError
	// PowerFault is a 503 without Retry-After. A deploy leaves its node
	// Allocated. A release clears agent_name and the image, and changes nothing
	// else. From 3.6 a release is a 500, and a deployment begins and then fails.
	PowerFault = api.PowerFault
	// NoRackConnection is a 503 with Retry-After, and acts like 3.3's PowerFault.
	// From 3.6 a deploy meets RackDown instead.
	NoRackConnection = api.NoRackConnection
	// RackDown is deploy's 400 that claims the image is unavailable, and from 3.6 a 500.
	RackDown = api.RackDown
	// RackTimeout is a 504.
	RackTimeout = api.RackTimeout
	// BrokenPreseed is deploy's 400 for a template that cannot be rendered.
	BrokenPreseed = api.BrokenPreseed
	// NoAddresses is deploy's 503 for a full subnet.
	NoAddresses = api.NoAddresses
	// ComposeFault makes allocate's VM hosts fail, which it reports as no match.
	ComposeFault = api.ComposeFault
)

// The statuses that a node passes through. Any other number is a Status too.
const (
	Ready             = region.Ready
	Allocated         = region.Allocated
	Deploying         = region.Deploying
	Deployed          = region.Deployed
	FailedDeployment  = region.FailedDeployment
	DiskErasing       = region.DiskErasing
	FailedDiskErasing = region.FailedDiskErasing
	Releasing         = region.Releasing
	Broken            = region.Broken
)

// User names an account of the simulated MAAS.
type User = region.Account

// The accounts. credentials.yaml holds DefaultUser's key.
const (
	DefaultUser User = "muster"
	OtherUser   User = "other"
	AdminUser   User = "admin"
)

// ReadInventory loads and validates an inventory file. Unknown keys are errors.
func ReadInventory(path string) (Inventory, error) { return inventory.Read(path) }

// NoOpBooter returns a Booter whose nodes get addresses and run nothing.
func NoOpBooter() Booter { return &boot.NoOp{} }
