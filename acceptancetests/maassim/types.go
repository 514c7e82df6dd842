package maassim

import (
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
