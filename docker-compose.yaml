# Sandwatch on http://127.0.0.1:7700. See docs/deploying.md.
#
#   docker compose up                                                      plays a recording; needs no cluster
#   SANDWATCH_KUBECONFIG=~/.kube/config docker compose up                  watches that cluster
#   SANDWATCH_KUBECONFIG=~/.kube/config docker compose --profile provision up     and creates sandboxes there
#   SANDWATCH_NOTIFY=./notify docker compose --profile notify up           sends the notices that ./notify/sandwatch.yaml asks for
name: sandwatch

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # A change between the recording and a cluster replaces NATS, and so that `up --wait` does not find the others unhealthy, them too.
  labels: {dev.sandwatch.data: "data${SANDWATCH_KUBECONFIG:+-cluster}"}

x-checked: &checked
  interval: 3s
  timeout: 5s
  start_period: 2m

x-sandwatch: &sandwatch
  <<: *confined
  image: sandwatch:local
  pull_policy: never
  environment:
    SANDWATCH_NATS: nats://nats:4222
    SANDWATCH_LISTEN: ":7700"
  healthcheck:
    <<: *checked
    test: [CMD, /sandwatch, probe]
  depends_on:
    nats: {condition: service_healthy}
    projector: {condition: service_started}

x-in-cluster: &in-cluster
  <<: *sandwatch
  # Only its owner and root can read a kubeconfig. Set SANDWATCH_USER=$(id -u) to be its owner.
  user: "${SANDWATCH_USER:-${SANDWATCH_KUBECONFIG:+0}}"
  cap_add: [DAC_OVERRIDE]
  volumes:
    - &kubeconfig
      type: bind
      source: ${SANDWATCH_KUBECONFIG:-/dev/null}
      target: /kubeconfig
      read_only: true
      bind: {create_host_path: false}

x-gateway: &gateway
  <<: *sandwatch
  # The only way in is the proxy's port, which is on loopback.
  command: serve gateway --allow-unauthenticated

services:
  nats:
    <<: *confined
    image: nats:2.15-alpine
    command: nats-server --config /etc/nats.conf
    # A recording and a cluster do not share a history.
    volumes:
      - data${SANDWATCH_KUBECONFIG:+-cluster}:/data
      - ./deploy/compose/nats.conf:/etc/nats.conf:ro,z
      - ./deploy/nats/needs-restart.sh:/etc/needs-restart.sh:ro,z
    healthcheck:
      <<: *checked
      # The engine restarts a container that exits, but not one that is unhealthy.
      test: [CMD, sh, -c, "wget -q -O /dev/null http://127.0.0.1:8222/healthz || { sh /etc/needs-restart.sh /data && kill 1; exit 1; }"]

  projector:
    <<: *sandwatch
    # The other services use the image that this one builds.
    build: .
    command: serve projector
    depends_on:
      nats: {condition: service_healthy}

  informer:
    <<: *in-cluster
    # The second --recording, which is empty, cancels the first.
    command: serve informer --crash-output=${SANDWATCH_CRASH_OUTPUT:-false} --recording ${SANDWATCH_KUBECONFIG:+--recording= --kubeconfig=/kubeconfig}

  provisioner:
    <<: *in-cluster
    profiles: [provision]
    command: serve provisioner --kubeconfig=/kubeconfig --provision-namespace=${SANDWATCH_PROVISION_NAMESPACE:-default}

  notifier:
    <<: *in-cluster
    profiles: [notify]
    # Its secrets, too, may be readable only by their owner.
    user: "${SANDWATCH_USER:-0}"
    command: serve notifier --config=/etc/sandwatch-notify/sandwatch.yaml --kubeconfig=/kubeconfig
    volumes:
      - *kubeconfig
      - type: bind
        source: ${SANDWATCH_NOTIFY:-./notify}
        target: /etc/sandwatch-notify
        read_only: true
        bind: {create_host_path: false}

  gateway-1: *gateway
  gateway-2: *gateway

  proxy:
    <<: *confined
    image: haproxy:3.2-alpine
    command: haproxy -db -f /etc/haproxy.cfg
    # HAProxy's own stop signal waits for every watch to end.
    stop_signal: SIGTERM
    ports: ["127.0.0.1:${SANDWATCH_PORT:-7700}:7700"]
    volumes: ["./deploy/compose/haproxy.cfg:/etc/haproxy.cfg:ro,z"]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:7700/readyz"]
    depends_on:
      gateway-1: {condition: service_healthy}
      gateway-2: {condition: service_healthy}

volumes:
  data:
  data-cluster:
