config:
  # These two let a unit's machine host containers.
  security.nesting: "true"
  raw.lxc: lxc.mount.auto=cgroup:rw:force
  environment.FROM_PROFILE: "yes"
devices:
  sink:
    type: unix-char
    source: /dev/null
    path: /dev/sink
