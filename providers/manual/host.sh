# Runs as root on a host. Arguments: SSH_CONNECTION, the folder of the agent, an
# action and, for a change, the record that it was decided on.
set -eu
echo muster-begin
connection=$1 agent=$2 action=$3
claim=$agent-claim
shift 3
PATH=$PATH:/usr/sbin:/sbin
usual=$(umask)
umask 077

stored() { [ ! -e "$claim/$1" ] || cat "$claim/$1"; }
store() {
	printf '%s\n' "$2" >"$claim/new"
	sync "$claim/new"
	mv "$claim/new" "$claim/$1"
	sync "$claim"
}
# A removed agent leaves the storage of its units.
has_agent() { [ -e "$agent" ] && [ "$(ls -A "$agent")" != storage ]; }
refuse_agent() {
	has_agent || return 0
	echo "already has a muster agent, in $agent" >&2
	exit 71
}
agent_script() { (umask "$usual" && cd "$agent" && sh "$agent/$1") </dev/null >"$claim/log" 2>&1 9<&-; }

if [ "$action" = probe ]; then
	record=$(stored record) phase=$(stored phase)
	printf 'record %s\nphase %s\n' "$record" "$phase"
	[ "$phase" != failed ] || printf 'failure %s\n' "$(stored log | tail -n 1)"
	! has_agent || echo agent present
	printf 'connection %s\narch %s\ncores %s\n' "$connection" "$(uname -m)" "$(nproc)"
	sed -n 's/^MemTotal: */memory /p' /proc/meminfo
	ip -o address show 2>/dev/null | sed 's/^/address /'
	exit
fi

# Changes take turns, by a lock that leaves no file, and outlive a lost connection.
trap '' HUP
exec 9<"${agent%/*}"
flock -w 30 9 || { echo "another change to the host is still running" >&2 && exit 1; }
record=$(stored record) phase=$(stored phase)
[ "$record" = "$1" ] || exit 70

case $action in
acquire)
	refuse_agent
	rm -rf "$claim"
	mkdir "$claim"
	store record "$2"
	;;
mark) store record "$2" ;;
await) [ -n "$phase" ] || store phase awaiting ;;
start | install)
	case $action/$phase in */installed | start/failed | start/awaiting) exit ;; esac
	case $phase in "" | awaiting) refuse_agent ;; esac
	rm -rf "$claim/files"
	mkdir "$claim/files"
	timeout 600 tar -xpmf - --no-same-owner -C "$claim/files"
	# tar can take a stream that was cut short for a whole one.
	rm "$claim/files/.complete"
	store phase installing
	mkdir -p "$agent"
	cp -a --remove-destination "$claim/files/." "$agent"
	rm -rf "$claim/files"
	if agent_script install.sh; then store phase installed; else store phase failed; fi
	;;
release)
	# An agent that this claim did not bring is not ours to remove.
	case $phase in installing | installed | failed)
		if [ -e "$agent/uninstall.sh" ] && ! agent_script uninstall.sh; then
			echo "uninstall.sh: $(tail -n 1 "$claim/log")" >&2
			exit 1
		fi
		for file in "$agent"/* "$agent"/.[!.]*; do
			[ "$file" = "$agent/storage" ] || rm -rf --one-file-system "$file"
		done
		rmdir "$agent/storage" "$agent" 2>/dev/null || true
		;;
	esac
	rm -f "$claim/record"
	rm -rf "$claim"
	# The agent's keys then go from the authorized_keys of the user $2, and the key $3 if given.
	keys=$(readlink -f "$(getent passwd "$2" | cut -d: -f6)/.ssh/authorized_keys") || exit 0
	managed=' muster:managed$'
	if grep -qs -e "$managed" -e "${3:-$managed}" "$keys"; then
		rest=$(mktemp "$keys.XXXXXX")
		trap 'rm -f "$rest"' EXIT
		grep -av -e "$managed" -e "${3:-$managed}" "$keys" >"$rest" || [ $? = 1 ]
		cp -a --attributes-only "$keys" "$rest"
		sync "$rest"
		mv "$rest" "$keys"
	fi
	;;
esac
