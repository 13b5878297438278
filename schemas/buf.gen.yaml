version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: paths=source_relative
  - local: protoc-gen-connect-go
    out: .
    opt: paths=source_relative
  # Only for the messages that every fact passes through. Not unmarshal_unsafe: its strings share the
  # input, so whoever kept one would keep the whole message in memory.
  - local: protoc-gen-go-vtproto
    out: .
    opt: [paths=source_relative, features=size+marshal+unmarshal]
    types: [sandwatch.v1.Fact, sandwatch.v1.Sandbox, sandwatch.store.v1.Record]
  - local: [go, run, ../scripts/openapi]
    out: openapi
    strategy: all
