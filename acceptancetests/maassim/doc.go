// Package maassim simulates a MAAS region: its API 2.0, and nodes that boot
// what they are sent.
//
// The API follows recordings of MAAS 3.3.11 and 3.7.3, and keeps their traps. A miss
// composes a VM, even on a dry run. Deploy allocates a Ready node. Release does
// not check agent_name, which no reply shows. A nonce works once, and a request
// completes after its client has gone.
//
// [Start] writes credentials.yaml and clouds.yaml, for a cloud named "maas",
// into a folder. A test then disturbs the API with [Sim.Faults],
// changes nodes by hand with [Sim.Operator], and ends by asking
// [Sim.Owned], [Sim.Composed] and [Sim.MisdirectedReleases] what went wrong.
//
// # Versions
//
// [Config.Version] may name any release. What was not recorded follows MAAS's source.
//
//   - Before 3.3, a miss by system_id composes.
//   - From 3.6, a node that is marked broken keeps its owner. A release is answered
//     once the power is off. Power and rack faults show differently: see [PowerFault].
//     "22.04" names a series, and machines have error_description.
//   - After 3.8, vm-hosts/ answers 410, nothing is composed, and machines have no pod.
//
// # Cost
//
// Four workers answer requests, and the rest queue. With [Config.NodeCost], each
// node in a reply keeps a worker busy for that long. [Sim.Load] and
// [Sim.LoadByKind] say what requests have cost.
//
// # Nodes
//
// By default a node is a set of processes on Linux, with addresses from the
// inventory's loopback subnets. It applies the bootcmd, write_files, SSH keys
// and runcmd of its cloud-config, serves SSH for the user ubuntu on the port
// that clouds.yaml gives, and has stand-ins for sudo, systemctl, chown,
// hostname and cloud-init. Nothing restarts a service that dies.
//
// Paths in commands, scripts and units are rewritten: /var/lib/muster becomes
// DIR/nodes/HOSTNAME, where a service's output goes to NAME.log, and /etc and
// other system folders move under DIR/hosts/HOSTNAME, where the output of user
// data goes to var/log/cloud-init-output.log. This is not a sandbox: user data
// runs as the user who started the simulator. [Config.Booter] substitutes other
// hardware.
package maassim
