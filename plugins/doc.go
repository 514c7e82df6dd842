// Package plugins is the SDK for muster's cloud providers.
//
// A provider implements [Provider] and calls [Serve] from the main function of
// a program named muster-provider-<type>. muster runs that program as a
// subprocess and may kill and relaunch it at any moment, so a provider keeps
// everything that it must remember in the cloud itself.
//
// Every call carries a deadline, may run at the same time as any other, and must
// be safe to repeat. An error reaches muster as its text and a [Kind]; make one
// with [Errorf].
//
// # Claims, marks and generations
//
// Each time muster tries to provision a machine, it makes up a random [Claim], and
// calls Acquire, Mark and Start with it. The provider stores the claim on the
// instance, and from then on the claim "holds" that instance. A repeated call finds
// the instance by its claim, and a call with another claim leaves it alone. That is
// how a lost reply leaks nothing, and how a late request harms nobody else's instance.
//
// A [Mark] is a label that the provider stores on the instance: the claim, and the
// cluster and machine that it belongs to. It includes the cluster's generation, a
// number that grows when the cluster is restored from a backup or recovered. A
// provider refuses, with [Fenced], to change an instance for a caller whose generation
// is older than the stored one, since that caller has been replaced.
//
// # Optional interfaces
//
// A provider may also implement any of these:
//
//   - [CandidateLister], [ZoneLister] and [SpaceLister] say what the cloud has.
//   - [Inspector] and [PartialLister] read some instances without listing them all.
//   - [Installer] copies the agent to the first machine, in place of SSH.
//   - [Adopter] and [AdopteeFinder] take over instances that are already running.
//   - [Eraser] erases disks on release.
//   - [PowerSwitcher] switches instances off and on.
//   - [ReinstallChecker] says, before a machine is wiped, that it would not come back.
//   - [Delegator] and [CredentialExchanger] obtain credentials.
//
// New abilities arrive as further optional interfaces and struct fields, so write
// struct literals with field names. Package plugintest tests a provider, and package
// providerutil has helpers for writing one.
package plugins
