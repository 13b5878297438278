#!/usr/bin/env bash
# Runs the end-to-end tests inside a real cluster's network. Arguments go to `go test`, and RUN picks tests.
#
# If LAB_DIR names a cluster that is up, it is used and left up. Otherwise one is started and then taken down.
# ADDON adds that one of lab/addons.sh to the cluster for good, and runs its tests instead of the others.
set -euo pipefail
cd "$(dirname "$0")/.."
export LAB_DIR=${LAB_DIR:-/tmp/sandwatch-e2e-$$}
cluster=$PWD/scripts/lab/cluster.sh

# Whatever needs the network happens first: the tests have none.
"$cluster" install
if ! command -v "${CHROMIUM:-chromium}" >/dev/null; then
  # shellcheck source=lab/host.sh
  (DIR=$LAB_DIR && . scripts/lab/host.sh && install_debian chromium fonts-dejavu-core)
fi
if ! command -v python3 >/dev/null; then
  # shellcheck source=lab/host.sh
  (DIR=$LAB_DIR && . scripts/lab/host.sh && install_debian python3)
fi
scripts/lab/docker.sh install
scripts/program.sh helm version >/dev/null
scripts/program.sh prometheus-alertmanager --version >/dev/null
GOWORK=off go mod download
make --no-print-directory build
go build -o bin/nats-server github.com/nats-io/nats-server/v2
go -C e2e list -deps -test -export ./... >/dev/null
# The Compose and Helm tests each build the release's binary, and would otherwise both compile it from cold.
[ -n "${RUN:-}${ADDON:-}" ] || GOWORK=off CGO_ENABLED=0 go list -deps -export -trimpath ./services/cmd/sandwatch >/dev/null

if ! "$cluster" status; then
  trap '"$cluster" down' EXIT
  trap 'exit 130' INT TERM HUP
  "$cluster" up
  "$cluster" agent-sandbox
fi

[ -z "${ADDON:-}" ] || scripts/lab/addons.sh "$ADDON"

# The tests mostly wait for the cluster, so more of them run at once than there may be cores.
# Packages take turns, because a test may need the cluster to itself.
go -C e2e test -exec "'$cluster' run" -count 1 -p 1 -parallel 4 -timeout 25m -run "${RUN:-}" -tags "${ADDON:-}" "$@" "./${ADDON:-...}" || {
  # A daemon that has died explains many failures at once.
  "$cluster" status
  exit 1
}
