version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=github.com/muster-ha/muster/agent/api
  - local: protoc-gen-connect-go
    out: .
    opt: [module=github.com/muster-ha/muster/agent/api, simple]
