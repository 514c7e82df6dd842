// Package healing tests that a cluster on the local cloud mends itself when
// controllers die, hang, fill their disks or lose their data.
package healing
