#!/usr/bin/env bash
# Records the demo: starts the real local cluster, puts the scenes on it while Sandwatch watches, and exports the log.
# The argument names the part: "fixed" has fixed nodes, "capacity" has Karpenter and Kueue, "incident" has a faulty node,
# and "turns" has enough like starts for an estimate.
set -euo pipefail
cd "$(dirname "$0")/.."
export LAB_DIR=${LAB_DIR:-/tmp/sandwatch-record-$$}
cluster=scripts/lab/cluster.sh
part=${1:?name a part: fixed, capacity, incident or turns}
recording=services/internal/history/recording/demo.jsonl.gz
[ "$part" = fixed ] || recording=${recording%.jsonl.gz}-$part.jsonl.gz

"$cluster" install
make --no-print-directory build
go -C e2e build -o ../bin/scenes ./cmd/scenes

trap '"$cluster" down' EXIT
trap 'exit 130' INT TERM HUP
"$cluster" up
"$cluster" agent-sandbox
if [ "$part" = capacity ]; then
  scripts/lab/addons.sh karpenter
  scripts/lab/addons.sh kueue
fi

# A short grace, so that the failing probe is a blocker before the recording ends.
echo 'profiles: [{name: agent-sandbox, activityGrace: 20s}]' >"$LAB_DIR/sandwatch.yaml"
"$cluster" run bin/sandwatch up --kubeconfig "$LAB_DIR/kubeconfig" --data "$LAB_DIR/sandwatch" --log-level warn \
  --config "$LAB_DIR/sandwatch.yaml" --crash-output &
disown # Taking the cluster down ends it.
"$cluster" run curl --silent --fail --retry 30 --retry-delay 1 --retry-all-errors http://127.0.0.1:7700/readyz >/dev/null

await_text() {
  for _ in {1..90}; do
    [[ $("$cluster" run bin/sandwatch sandbox get "$1" -o json) != *"$2"* ]] || return 0
    sleep 1
  done
  "$cluster" run bin/sandwatch sandbox get "$1" >&2
  echo "The status of $1 never had \"$2\", so the recording was not replaced." >&2
  exit 1
}

play_fixed() {
  "$cluster" run bin/scenes past openshell agent-sandbox start
  "$cluster" run bin/sandwatch sandbox wait healthy --timeout 2m
  # Long enough for a failed pull to be tried again, so that the recording has repeats.
  sleep 20
  await_text unready probe_failing
  await_text crashing VERDICT_NEEDS_ACTION
  await_text crashing 'no such model'
  "$cluster" run bin/scenes sandboxwich
  sleep 10
}

play_capacity() {
  "$cluster" run kubectl apply --filename e2e/testdata/demo-capacity.yaml
  for name in eval-1 eval-2 eval-3; do
    "$cluster" run kubectl apply --filename - <<<"$(sandbox "$name" 200m 'kueue.x-k8s.io/queue-name: evals')"
    await_text eval-1 PHASE_READY
    # Kueue orders by the second.
    sleep 2
  done
  "$cluster" run kubectl apply --filename - <<<"$(sandbox large 6 '')"
  await_text eval-3 queued
  await_text large 'machine is launched'
  sleep 10
}

play_incident() {
  "$cluster" run bin/scenes incident
  await_text shard-15 PHASE_DELETED
}

# Only one of them fits the node at a time. Each is made while the one before still runs.
play_turns() {
  local cpu seconds run=1
  cpu=$("$cluster" run kubectl get nodes --output 'jsonpath={.items[0].status.capacity.cpu}')
  "$cluster" run kubectl create namespace training
  start_run() { "$cluster" run kubectl apply --filename - <<<"$(sandbox "run-$run" "$((cpu * 600))m" '')"; }
  start_run
  for seconds in 24 31 19 42 27 35 22 55 29 38 26 33; do
    await_text "run-$run" PHASE_READY
    run=$((run + 1))
    start_run
    sleep "$seconds"
    "$cluster" run kubectl delete --namespace training sandbox "run-$((run - 1))"
  done
  await_text "run-$run" PHASE_READY
  run=next
  start_run
  await_text run-next VERDICT_WAITING
  await_text run-next median_seconds
}

# sandbox NAME CPU LABELS
sandbox() {
  echo "{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, metadata: {name: $1, namespace: training}, spec: {podTemplate: {metadata: {labels: {$3}},
    spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: 'registry.test:5000/workload:1', command: [sleep, '86400'], resources: {requests: {cpu: '$2'}}}]}}}}"
}

"play_$part"
"$cluster" run bin/sandwatch sandbox list --deleted
"$cluster" run bin/sandwatch export >"$LAB_DIR/export.jsonl"

if grep -F -e "$LAB_DIR" -e "$PWD" -e "$HOME/" "$LAB_DIR/export.jsonl" >&2 || grep -Fw "$(uname -n)" "$LAB_DIR/export.jsonl" >&2; then
  echo "The lines above name this machine or its paths, so the recording was not replaced." >&2
  exit 1
fi
gzip -9 -n <"$LAB_DIR/export.jsonl" >"$recording"
echo "Wrote $(wc -l <"$LAB_DIR/export.jsonl") facts to $recording."
