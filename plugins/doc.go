// Package plugins is the SDK for muster's cloud providers.
//
// A provider implements [Provider] and calls [Serve] from the main function of
// a program named muster-provider-<type>. muster runs that program as a
// subprocess and may kill and relaunch it at any moment, so a provider keeps
// everything that it must remember in the cloud itself.
//
// Every call carries a deadline, may run beside any other, and must be safe to
// repeat. Failures cross to muster as a [Kind], made with [Errorf].
//
// [CandidateLister], [ZoneLister], [SpaceLister], [Installer] and [Delegator]
// are optional. New abilities arrive as further optional interfaces and struct
// fields, so write struct literals with field names.
package plugins
