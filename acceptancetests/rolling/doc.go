// Package rolling tests reboot and exec --rolling. On the local cloud, a reboot restarts the agent and never the host.
package rolling
