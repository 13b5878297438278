version: "2"

run:
  build-tags: [karpenter, kueue]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    # The direction of imports, as drawn in docs/architecture.md.
    depguard:
      rules:
        pure-core:
          list-mode: lax
          files: ["**/internal/observe/**", "**/internal/diagnose/**", "**/internal/fold/**", "**/internal/estimate/**", "**/internal/predict/**", "!**/causesgen/**", "!$test"]
          allow:
            - net/netip
          deny:
            - {pkg: os, desc: the core does no I/O}
            - {pkg: io, desc: the core does no I/O}
            - {pkg: net, desc: the core does no I/O}
            - {pkg: log, desc: the core does no I/O}
            - {pkg: syscall, desc: the core does no I/O}
            - {pkg: k8s.io/client-go, desc: the core does no I/O}
            - {pkg: github.com/nats-io, desc: the core does no I/O}
            - {pkg: github.com/sandwatch/sandwatch/services/internal/text/textfile, desc: the core does no I/O}
        text:
          list-mode: lax
          files: ["**/internal/text/**", "!$test"]
          allow:
            - github.com/sandwatch/sandwatch/services/internal/text/
          deny:
            - {pkg: github.com/sandwatch/sandwatch/services, desc: text is below everything else}
        observe:
          list-mode: lax
          files: ["**/internal/observe/**", "!$test"]
          allow:
            - github.com/sandwatch/sandwatch/services/internal/observe
            - github.com/sandwatch/sandwatch/services/internal/text/
          deny:
            - {pkg: github.com/sandwatch/sandwatch/services, desc: observe comes first in the pipeline}
        diagnose:
          list-mode: lax
          files: ["**/internal/diagnose/**", "!$test"]
          allow:
            - github.com/sandwatch/sandwatch/services/internal/diagnose
            - github.com/sandwatch/sandwatch/services/internal/text/
          deny:
            - {pkg: github.com/sandwatch/sandwatch/services, desc: diagnose is given all that it needs}
        fold:
          list-mode: lax
          files: ["**/internal/fold/**", "!$test"]
          allow:
            - github.com/sandwatch/sandwatch/services/internal/observe
            - github.com/sandwatch/sandwatch/services/internal/diagnose
            - github.com/sandwatch/sandwatch/services/internal/text/
          deny:
            - {pkg: github.com/sandwatch/sandwatch/services, desc: the fold knows only facts and what they mean}
        bus:
          list-mode: lax
          files: ["**/internal/bus/**", "!$test"]
          allow:
            - github.com/sandwatch/sandwatch/services/internal/bus
            - github.com/sandwatch/sandwatch/services/internal/service
            - github.com/sandwatch/sandwatch/services/internal/text/
          deny:
            - {pkg: github.com/sandwatch/sandwatch/services, desc: the bus carries facts and records without reading them}
        services:
          list-mode: lax
          files: ["**/services/informer/**", "**/services/projector/**", "**/services/provisioner/**", "**/services/notifier/**", "**/services/gateway/**", "**/services/internal/**", "!**/internal/cli/**", "!**/internal/testutil/**", "!$test"]
          allow:
            - github.com/sandwatch/sandwatch/services/gateway/internal
            - github.com/sandwatch/sandwatch/services/gateway/web
            - github.com/sandwatch/sandwatch/services/notifier/internal
          deny:
            - {pkg: github.com/sandwatch/sandwatch/services/informer, desc: services meet only through NATS}
            - {pkg: github.com/sandwatch/sandwatch/services/projector, desc: services meet only through NATS}
            - {pkg: github.com/sandwatch/sandwatch/services/gateway, desc: services meet only through NATS}
            - {pkg: github.com/sandwatch/sandwatch/services/provisioner, desc: services meet only through NATS}
            - {pkg: github.com/sandwatch/sandwatch/services/notifier, desc: services meet only through NATS}
            - {pkg: github.com/sandwatch/sandwatch/services/internal/cli, desc: only the binary uses the CLI}
        no-cluster-credentials:
          list-mode: lax
          files: ["**/services/gateway/**", "**/services/projector/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go/rest, desc: these services have no cluster credentials}
            - {pkg: github.com/sandwatch/sandwatch/services/internal/kube, desc: these services have no cluster credentials}
        product:
          list-mode: lax
          files: ["**/services/**", "**/schemas/**", "!**/internal/testutil/**", "!$test"]
          deny:
            - {pkg: github.com/sandwatch/sandwatch/services/internal/testutil, desc: it is for tests}
    forbidigo:
      forbid:
        - {pattern: '^(time\.(Now|Since|Until|Sleep|After)|timestamppb\.Now)$', msg: the core has no clock; it is given the time}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      - {linters: [forbidigo], path-except: 'services/internal/(observe|diagnose|fold|estimate|predict)/'}
      - {linters: [forbidigo], path: '_test\.go'}

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
