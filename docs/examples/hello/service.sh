# Runs the charm's server.py. A charm must hold all its own files, so each example has a copy of this one.

service=${JUJU_UNIT_NAME/\//-}
service_file=/etc/systemd/system/example-$service.service

# The running server holds a lock on this file, so a pid from before a reboot is never trusted.
pid_file=$JUJU_CHARM_DIR/server.pid

is_serving() { ! flock --nonblock "$pid_file" true; }

# The agent makes this path only on a host that it owns, so the "local" cloud never gets a service, even as root.
uses_systemd() { [ "/var/lib/juju/agents/unit-$service/charm" -ef "$JUJU_CHARM_DIR" ] && [ -d /run/systemd/system ]; }

# start_server ADDRESS PORT returns once the server is listening.
start_server() {
	if ! uses_systemd; then
		python3 server.py "$1" "$2" "$pid_file"
		return
	fi
	cat >"$service_file" <<-END
		[Unit]
		Description=The server of $JUJU_UNIT_NAME
		Wants=network-online.target
		After=network-online.target

		[Service]
		Type=forking
		PIDFile=$pid_file
		WorkingDirectory=$JUJU_CHARM_DIR
		ExecStart=$(command -v python3) server.py $1 $2 $pid_file
		Restart=on-failure
		RestartSec=2

		[Install]
		WantedBy=multi-user.target
	END
	systemctl daemon-reload && systemctl enable --quiet --now "${service_file##*/}"
}

stop_server() {
	local port
	if uses_systemd && [ -e "$service_file" ]; then
		systemctl disable --quiet --now "${service_file##*/}"
		rm "$service_file"
		systemctl daemon-reload
	elif is_serving; then
		kill "$(cat "$pid_file")"
		flock "$pid_file" true
	fi
	for port in $(opened-ports); do
		close-port "$port"
	done
}

# serve ENDPOINT leaves the server running in the endpoint's space, or else sets the status to say why not.
serve() {
	local address port failure
	address=$(network-get "$1" --bind-address)
	port=$(config-get port)
	if ! command -v python3 >/dev/null; then
		status-set blocked "install python3 on this machine"
		return
	fi
	if ! is_serving || [ "$(state-get listening)" != "$address $port" ]; then
		stop_server
		if ! failure=$(start_server "$address" "$port" 2>&1); then
			stop_server
			status-set blocked "cannot serve on port $port: $failure"
			return
		fi
		state-set listening="$address $port"
	fi
	open-port "$port/tcp"
}
