version: "2"

run:
  tests: true
  # The Makefile's TAGS, which share its build cache, then its SUITE_TAGS.
  build-tags: [netgo, osusergo, sqlite_omit_load_extension, hosts, bench, soak, dist, released, browser]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: none
  enable: [depguard, errcheck, forbidigo, govet, importas, ineffassign, staticcheck, unused]
  exclusions:
    rules:
      # The SDK and whatever is written as a third party would write it use Go's errors.
      - linters: [importas]
        path: ^(plugins|providers|acceptancetests|scripts|docs|cmd/maassim)/
  settings:
    # "errors" is github.com/juju/errors. Go's own is for Join and AsType.
    importas:
      no-unaliased: true
      alias: [{pkg: errors, alias: stderrors}]
    forbidigo:
      analyze-types: true
      forbid:
        - {pkg: ^github.com/juju/errors$, pattern: '^errors\.(AsType|HasType|Cause)$', msg: "this does not look inside a joined error; use stderrors.AsType"}
    errcheck:
      # A terminal that cannot be written to cannot be told so either.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      # Which of muster's packages each folder, tests included, may import. An
      # import must pass every rule that covers its file. cmd/ may import anything.
      rules:
        agent:
          list-mode: lax
          files:
            - "${config-path}/agent/**"
            - "!${config-path}/agent/api/**"
          allow:
            - github.com/muster-ha/muster/agent
            - github.com/muster-ha/muster/internal/
          deny: [{pkg: github.com/muster-ha/muster/, desc: "agent may import only internal"}]
        api:
          list-mode: lax
          files:
            - "${config-path}/agent/api/**"
          allow:
            - github.com/muster-ha/muster/agent/api
          deny: [{pkg: github.com/muster-ha/muster/, desc: "the public API may import nothing else of muster's"}]
        manifolds:
          list-mode: lax
          files:
            - "${config-path}/manifolds/**"
          allow:
            - github.com/muster-ha/muster/agent
            - github.com/muster-ha/muster/internal/
            - github.com/muster-ha/muster/manifolds
            - github.com/muster-ha/muster/workers/
          deny: [{pkg: github.com/muster-ha/muster/, desc: "manifolds may import only agent, workers and internal"}]
        workers:
          list-mode: lax
          files:
            - "${config-path}/workers/**"
          allow:
            - github.com/muster-ha/muster/agent/api
            - github.com/muster-ha/muster/internal/
            - github.com/muster-ha/muster/plugins
            - github.com/muster-ha/muster/workers/
          deny: [{pkg: github.com/muster-ha/muster/, desc: "a worker may import only agent/api, plugins and internal"}]
        plugins:
          list-mode: lax
          files:
            - "${config-path}/plugins/**"
          allow:
            - github.com/muster-ha/muster/plugins
          deny: [{pkg: github.com/muster-ha/muster/, desc: "the provider SDK may import nothing else of muster's"}]
        providers:
          list-mode: lax
          files:
            - "${config-path}/providers/**"
          allow:
            - github.com/muster-ha/muster/plugins
            - github.com/muster-ha/muster/providers/
          deny: [{pkg: github.com/muster-ha/muster/, desc: "a provider may import only plugins, as a third party would"}]
        internal:
          list-mode: lax
          files:
            - "${config-path}/internal/**"
          allow:
            - github.com/muster-ha/muster/agent/api
            - github.com/muster-ha/muster/internal/
            - github.com/muster-ha/muster/plugins
          deny: [{pkg: github.com/muster-ha/muster/, desc: "internal may import only agent/api and plugins"}]
        acceptancetests:
          list-mode: lax
          files:
            - "${config-path}/acceptancetests/**"
            - "!${config-path}/acceptancetests/{simulation,bench}/**"
          allow:
            - github.com/muster-ha/muster/acceptancetests/
            - github.com/muster-ha/muster/agent/api
            - github.com/muster-ha/muster/plugins
          deny: [{pkg: github.com/muster-ha/muster/, desc: "black-box tests may import only agent/api and plugins"}]

        # The groups under internal/, from the top down. Each may import those below it.
        client:
          list-mode: lax
          files:
            - "${config-path}/internal/client/**"
            - "${config-path}/cmd/muster/**"
          deny:
            - {pkg: github.com/muster-ha/muster/internal/controller/, desc: "the client reaches a controller only through the API"}
        controller:
          list-mode: lax
          files:
            - "${config-path}/internal/controller/**"
            - "${config-path}/agent/**"
            - "${config-path}/manifolds/**"
            - "${config-path}/workers/**"
          deny:
            - {pkg: github.com/muster-ha/muster/internal/client/, desc: "an agent holds no client code"}
        machine:
          list-mode: lax
          files:
            - "${config-path}/internal/machine/**"
            - "${config-path}/workers/{apicaller,containerprovisioner,deployer,execrunner,login,logsender,machiner,redirect,serviceupdater,uniter,upgrader}/**"
          deny:
            - {pkg: github.com/muster-ha/muster/internal/client/, desc: "this runs on every machine, and reaches a controller only through the API"}
            - {pkg: github.com/muster-ha/muster/internal/controller/, desc: "this runs on every machine, and reaches a controller only through the API"}
        recovery-and-binaries:
          list-mode: lax
          files: ["${config-path}/internal/{recovery,binaries}/**"]
          allow:
            - github.com/muster-ha/muster/internal/recovery/
            - github.com/muster-ha/muster/internal/binaries/
            - github.com/muster-ha/muster/internal/provision/
            - github.com/muster-ha/muster/internal/pki
            - github.com/muster-ha/muster/internal/core/
            - github.com/muster-ha/muster/internal/base/
          deny: [{pkg: github.com/muster-ha/muster/internal/, desc: "these may import only each other, provision, pki, core and base"}]
        provision:
          list-mode: lax
          files: ["${config-path}/internal/provision/**"]
          allow:
            - github.com/muster-ha/muster/internal/provision/
            - github.com/muster-ha/muster/internal/pki
            - github.com/muster-ha/muster/internal/core/
            - github.com/muster-ha/muster/internal/base/
          deny: [{pkg: github.com/muster-ha/muster/internal/, desc: "provision may import only pki, core and base"}]
        pki:
          list-mode: lax
          files: ["${config-path}/internal/pki/**"]
          allow:
            - github.com/muster-ha/muster/internal/pki
            - github.com/muster-ha/muster/internal/core/
            - github.com/muster-ha/muster/internal/base/
          deny: [{pkg: github.com/muster-ha/muster/internal/, desc: "pki may import only core and base"}]
        core:
          list-mode: lax
          files: ["${config-path}/internal/core/**"]
          allow:
            - github.com/muster-ha/muster/internal/core/
            - github.com/muster-ha/muster/internal/base/
          deny: [{pkg: github.com/muster-ha/muster/internal/, desc: "core may import only base"}]
        base:
          list-mode: lax
          files: ["${config-path}/internal/base/**"]
          allow: [github.com/muster-ha/muster/internal/base/]
          deny: [{pkg: github.com/muster-ha/muster/, desc: "base may import nothing else of muster's"}]

        # No worker imports another, and no provider another. One that imports
        # itself (from a subpackage or a _test package) needs a line of its own.
        other-workers:
          list-mode: lax
          files:
            - "${config-path}/workers/**"
            - "!${config-path}/workers/{peergrouper,reaper,provisioner,machiner,instancepoller,identity,apiserver}/**"
          deny: &workers [{pkg: github.com/muster-ha/muster/workers/, desc: "a worker may not import another worker"}]
        peergrouper: {list-mode: lax, deny: *workers, files: ["${config-path}/workers/peergrouper/**"], allow: [github.com/muster-ha/muster/workers/peergrouper]}
        reaper: {list-mode: lax, deny: *workers, files: ["${config-path}/workers/reaper/**"], allow: [github.com/muster-ha/muster/workers/reaper]}
        provisioner: {list-mode: lax, deny: *workers, files: ["${config-path}/workers/provisioner/**"], allow: [github.com/muster-ha/muster/workers/provisioner]}
        machiner: {list-mode: lax, deny: *workers, files: ["${config-path}/workers/machiner/**"], allow: [github.com/muster-ha/muster/workers/machiner]}
        instancepoller: {list-mode: lax, deny: *workers, files: ["${config-path}/workers/instancepoller/**"], allow: [github.com/muster-ha/muster/workers/instancepoller]}
        identity: {list-mode: lax, deny: *workers, files: ["${config-path}/workers/identity/**"], allow: [github.com/muster-ha/muster/workers/identity]}
        apiserver: {list-mode: lax, deny: *workers, files: ["${config-path}/workers/apiserver/**"], allow: [github.com/muster-ha/muster/workers/apiserver]}
        other-providers:
          list-mode: lax
          files:
            - "${config-path}/providers/**"
            - "!${config-path}/providers/{local,lxd,maas,manual}/**"
          deny: &providers [{pkg: github.com/muster-ha/muster/providers/, desc: "a provider may not import another provider"}]
        local: {list-mode: lax, deny: *providers, files: ["${config-path}/providers/local/**"], allow: [github.com/muster-ha/muster/providers/local]}
        lxd: {list-mode: lax, deny: *providers, files: ["${config-path}/providers/lxd/**"], allow: [github.com/muster-ha/muster/providers/lxd]}
        maas: {list-mode: lax, deny: *providers, files: ["${config-path}/providers/maas/**"], allow: [github.com/muster-ha/muster/providers/maas]}
        manual: {list-mode: lax, deny: *providers, files: ["${config-path}/providers/manual/**"], allow: [github.com/muster-ha/muster/providers/manual]}
