// Package hosts tests muster on real hosts: LXD containers with systemd,
// cloud-init and sshd. Its helpers and tests have the build tag hosts, and run
// only under scripts/test-hosts/run, which gives them a private LXD with no
// route out.
//
// That LXD has one bridge, mbr0, in its default profile, and one Debian 12 image
// with the aliases muster/default and debian@12.
//
// Tests of Incus start daemons of their own, in the same namespaces.
package hosts
