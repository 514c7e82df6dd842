# Example alerts for one muster cluster, scraped as the job "muster". For several
# clusters, give each a label of its own, and group the sums and maxima by it.
groups:
  - name: muster
    rules:
      - alert: MusterControllerDown
        expr: up{job="muster"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Controller {{ $labels.instance }} cannot be scraped."
      - alert: MusterNoLeader
        expr: absent(muster_raft_is_leader == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No controller leads, so nothing can be changed. See the runbook."
      - alert: MusterControllerOutOfTouch
        expr: muster_raft_has_leader == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Controller {{ $labels.instance }} knows of no leader."
      - alert: MusterVoterUnreachable
        expr: max(muster_voters - muster_voters_reachable) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader cannot reach {{ $value }} of the voters."
      - alert: MusterVotesMissing
        expr: max(muster_voters_wanted - muster_voters) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} controllers still have no vote. muster status says why."
      - alert: MusterFrequentElections
        expr: max(delta(muster_raft_term[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "The leader keeps changing. Check the network and disks, or raise ha-election-timeout."
      - alert: MusterMachinesFailed
        expr: max(muster_machines{state="failed"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} machines are waiting for retry-provisioning or removal."
      - alert: MusterProvisioningObstructed
        expr: max by (kind) (muster_machines_obstructed{kind=~"no-capacity|transient|unauthorised|fenced|paused"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} machines cannot be provisioned: {{ $labels.kind }}."
      - alert: MusterReleaseStuck
        expr: max(muster_attempts{phase="releasing"}) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Releases have been under way for two hours. muster doctor says which."
      - alert: MusterRemovalStuck
        expr: max(muster_machines{state="removing"}) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Removals have been under way for two hours. muster status says what they wait for."
      - alert: MusterMachineDown
        # Only the leader has this series, so the query drops the controller's own labels.
        expr: max by (model, machine, hostname, label, zone) (muster_machine_down) and on () max(muster_agents_down) <= 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Machine {{ $labels.machine }} of model {{ $labels.model }} ({{ $labels.hostname }}) is down."
      - alert: MusterAgentsDown
        expr: max(muster_agents_down) > 10
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} machines are down. muster status --format summary says which."
      - alert: MusterUnitsInError
        expr: max by (hook) (muster_hook_errors) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.hook }} hook has failed on {{ $value }} units. muster doctor says which."
      - alert: MusterUnitsBlocked
        expr: max(muster_units{state="blocked"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} units are blocked. muster status says what their charms ask for."
      - alert: MusterCloudFailing
        expr: >-
          sum(rate(muster_plugin_calls_total{outcome=~"transient|unauthorised"}[10m]))
          / sum(rate(muster_plugin_calls_total[10m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Most calls to the cloud are failing."
      - alert: MusterPluginCrashing
        expr: increase(muster_plugin_failures_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "A provider plugin keeps dying on {{ $labels.instance }}."
      - alert: MusterWorkerFailing
        expr: increase(muster_worker_failures_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.worker }} keeps failing on {{ $labels.instance }}. See muster engine-report."
      - alert: MusterDiskLow
        expr: muster_disk_free_bytes / muster_disk_size_bytes < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Controller {{ $labels.instance }} has under a tenth of its disk free."
      - alert: MusterCertificateExpiring
        expr: muster_certificate_expiry_timestamp_seconds - time() < muster_certificate_lifetime_seconds / 4
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has not been renewed."
