name: web
summary: Runs two workloads, and notes each hook.
description: It changes its host, so it is only for test containers.
storage:
  data:
    type: filesystem
    location: /srv/web
