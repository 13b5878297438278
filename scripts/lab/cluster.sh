#!/usr/bin/env bash
# A real one-node Kubernetes cluster that needs no Docker and no image registry: etcd, kube-apiserver,
# kube-scheduler, kube-controller-manager, containerd, kubelet and a registry. Needs Linux and root.
#
#   cluster.sh install          install its programs, as `up` does
#   cluster.sh up               start it afresh
#   cluster.sh agent-sandbox    add the Sandbox CRDs and their real controller
#   cluster.sh services         add kube-proxy and CoreDNS, for pods that call Services
#   cluster.sh add-node         add a second node, real-1, with a kubelet and a containerd of its own
#   cluster.sh remove-node      take it away again
#   cluster.sh run COMMAND...   run a command in its network, with KUBECONFIG and PATH set
#   cluster.sh restart DAEMON   kill and start again the apiserver, scheduler, controllers or kubelet
#   cluster.sh status           succeed if it is up and none of its daemons has died
#   cluster.sh down             stop it and delete its files
#
# It lives in LAB_DIR and in the network namespace LAB_NETNS, which has no route out. Its images:
#   registry.test:5000/{pause,bootstrap,workload}:1   busybox; bootstrap is already on the node
#   docker.io/*                                       denied, as Docker Hub denies unknown names
set -euo pipefail

DIR=${LAB_DIR:-/tmp/sandwatch-lab}
NETNS=${LAB_NETNS:-}
TOOLS=${LAB_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/k8s-lab}
HERE=$(cd "$(dirname "$0")" && pwd)
source "$HERE/host.sh"

KUBERNETES=1.34.3
AGENT_SANDBOX=sigs.k8s.io/agent-sandbox
AGENT_SANDBOX_VERSION=v1.0.13
NODE_IP=192.0.2.1
DNS_IP=198.51.100.10
export PATH=$TOOLS/bin:$PATH:/usr/sbin KUBECONFIG=$DIR/kubeconfig LAB_DIR=$DIR LAB_NETNS=$NETNS
# kubectl caches by the server's address, which is the same in every lab.
export KUBECACHEDIR=$DIR/kubectl-cache

install_tools() {
  command -v go >/dev/null || die "The lab needs Go on PATH."
  install_conda kubelet kubernetes-{server,node,client}="$KUBERNETES" etcd
  install_conda grpcurl grpcurl
  install_conda coredns coredns=1.8.4
  install_debian containerd runc containernetworking-plugins busybox-static docker-registry \
    iptables iproute2 openssl curl socat
  if [ ! -x "$TOOLS/bin/agent-sandbox-controller" ]; then
    echo "building the agent-sandbox controller" >&2
    GOBIN=$TOOLS/bin go install "$AGENT_SANDBOX/cmd/agent-sandbox-controller@$AGENT_SANDBOX_VERSION"
  fi
  # Copied now, because there is no network inside the lab.
  if [ ! -d "$TOOLS/crds-$AGENT_SANDBOX_VERSION" ]; then
    go -C / mod download "$AGENT_SANDBOX@$AGENT_SANDBOX_VERSION"
    cp -r --no-preserve=mode "$(go env GOMODCACHE)/$AGENT_SANDBOX@$AGENT_SANDBOX_VERSION/k8s/crds" \
      "$TOOLS/crds-$AGENT_SANDBOX_VERSION"
  fi
}

start_network() {
  # Each pod's interface would get an IPv6 address, and Chromium aborts its requests whenever an address comes or goes.
  inside sh -c '[ ! -d /proc/sys/net/ipv6 ] || echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6'
  inside ip link add node0 type bridge
  inside ip addr add "$NODE_IP/24" dev node0
  inside ip link set node0 up
}

start_control_plane() {
  openssl genrsa -out "$DIR/sa.key" 2048 2>/dev/null
  # The API server reads a pod's log from the kubelet, which wants a client certificate.
  openssl req -x509 -key "$DIR/sa.key" -subj /O=system:masters/CN=apiserver -out "$DIR/kubelet-client.crt"
  echo 'lab-admin,admin,admin,system:masters' >"$DIR/tokens.csv"
  spawn etcd etcd --data-dir "$DIR/etcd" --unsafe-no-fsync --listen-client-urls http://127.0.0.1:2379 \
    --advertise-client-urls http://127.0.0.1:2379
  spawn apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$DIR/certs" \
    --advertise-address "$NODE_IP" --token-auth-file "$DIR/tokens.csv" --authorization-mode RBAC \
    --feature-gates ContainerRestartRules=true \
    --service-cluster-ip-range 198.51.100.0/24 --service-account-issuer https://kubernetes.default.svc \
    --kubelet-preferred-address-types InternalIP --kubelet-client-certificate "$DIR/kubelet-client.crt" --kubelet-client-key "$DIR/sa.key" \
    --service-account-key-file "$DIR/sa.key" --service-account-signing-key-file "$DIR/sa.key"
  await test -s "$DIR/certs/apiserver.crt"
  {
    kubectl config set-cluster lab --server https://127.0.0.1:6443 \
      --certificate-authority "$DIR/certs/apiserver.crt" --tls-server-name "$NODE_IP"
    kubectl config set-credentials admin --token lab-admin
    kubectl config set-context lab --cluster lab --user admin
    kubectl config use-context lab
  } >/dev/null
  await kubectl get --raw /readyz
  spawn scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --kube-api-qps 500 --kube-api-burst 1000
  # Without the node-lifecycle controller, Node objects that have no kubelet stay as they were written.
  spawn controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --controllers '*,-node-lifecycle-controller' --service-account-private-key-file "$DIR/sa.key" \
    --root-ca-file "$DIR/certs/apiserver.crt" --kube-api-qps 200 --kube-api-burst 400
}

start_registries() {
  go -C "$HERE/../../e2e" build -o "$DIR/registry-helper" ./cmd/registry
  cat >"$DIR/registry.yml" <<YAML
version: 0.1
storage: {filesystem: {rootdirectory: $DIR/registry}}
http: {addr: "127.0.0.1:5000"}
YAML
  spawn registry docker-registry serve "$DIR/registry.yml"
  spawn hub "$DIR/registry-helper" deny 127.0.0.1:5001
  await curl -sf http://127.0.0.1:5000/v2/
  inside "$DIR/registry-helper" push 127.0.0.1:5000 pause bootstrap workload
  for pair in registry.test:5000=5000 docker.io=5001; do
    mkdir -p "$DIR/hosts/${pair%=*}"
    printf 'server = "%s"\n[host."%s"]\n' "http://127.0.0.1:${pair#*=}"{,} >"$DIR/hosts/${pair%=*}/hosts.toml"
  done
}

# start_node NUMBER SUBNET starts real-NUMBER. The first one's files and daemons have no suffix.
start_node() {
  local suffix=${1#0}
  local home=$DIR${suffix:+/real-$1}
  mkdir -p "$home/cni"
  cat >"$home/cni/10-lab.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni$1", "isGateway": true,
  "ipam": {"type": "host-local", "subnet": "$2", "dataDir": "$home/ipam",
    "routes": [{"dst": "192.0.2.0/24"}, {"dst": "198.51.100.0/24"}]}}]}
JSON
  # restrict_oom_score_adj: root in a container may lack CAP_SYS_RESOURCE, and runc then fails.
  cat >"$home/containerd.toml" <<TOML
version = 2
root = "$home/containerd/root"
state = "$home/containerd/state"
[grpc]
address = "$home/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.test:5000/pause:1"
restrict_oom_score_adj = true
netns_mounts_under_state_dir = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$home/cni"}
registry = {config_path = "$DIR/hosts"}
TOML
  spawn "containerd$suffix" containerd --config "$home/containerd.toml"
  await ctr --address "$home/containerd.sock" version
  inside ctr --address "$home/containerd.sock" --namespace k8s.io images pull --hosts-dir "$DIR/hosts" \
    registry.test:5000/bootstrap:1 >/dev/null
  cat >"$home/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $DIR/kubelet-client.crt}}
containerRuntimeEndpoint: unix://$home/containerd.sock
podLogsDir: $home/pod-logs
port: $((10250 + 100 * $1))
healthzPort: 0
cgroupsPerQOS: false
# Without pod cgroups the kubelet panics when it thinks that a pod needs resizing, as after a forced deletion.
# ContainerRestartRules is on by default from 1.35.
featureGates: {InPlacePodVerticalScaling: false, ContainerRestartRules: true}
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
# Tests start many pods at once, and a throttled pull would be reported as a failure.
registryPullQPS: 0
serializeImagePulls: false
clusterDNS: [$DNS_IP]
clusterDomain: cluster.local
volumeStatsAggPeriod: 10s
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
YAML
  spawn "kubelet$suffix" kubelet --config "$home/kubelet.yaml" --kubeconfig "$KUBECONFIG" --root-dir "$home/kubelet" \
    --cert-dir "$home/kubelet-certs" --hostname-override "real-$1" --node-ip "$NODE_IP"
  await kubectl wait --for condition=Ready "node/real-$1" --timeout 1s
  inside kubectl taint node "real-$1" node.kubernetes.io/not-ready- >/dev/null 2>&1 || true
}

# stop_node NUMBER ends its kubelet, and then its containers, which no network namespace would take along.
stop_node() {
  local suffix=${1#0} task
  local ctr=(ctr --address "$DIR${suffix:+/real-$1}/containerd.sock" --namespace k8s.io --connect-timeout 1s)
  signal KILL "kubelet$suffix"
  [ -d "$DIR${suffix:+/real-$1}" ] || return 0
  for task in $("${ctr[@]}" tasks ls -q 2>/dev/null); do "${ctr[@]}" tasks rm -f "$task" >/dev/null 2>&1 || true; done
}

remove_second_node() {
  stop_node 1
  signal KILL containerd1
  inside kubectl delete node real-1 --ignore-not-found >/dev/null
  unmount_under "$DIR/real-1"
  rm -rf "$DIR/real-1" "$DIR"/{kubelet1,containerd1}.pid
}

start_agent_sandbox() {
  signal KILL agent-sandbox
  inside kubectl apply --server-side -f "$TOOLS/crds-$AGENT_SANDBOX_VERSION" >/dev/null
  await kubectl wait --for condition=Established crd --all --timeout 1s
  spawn agent-sandbox agent-sandbox-controller --extensions --leader-elect=false \
    --metrics-bind-address=0 --health-probe-bind-address=0
}

start_services() {
  ! running kube-proxy || return 0
  inside ip addr replace "$DNS_IP/24" dev node0
  cat >"$DIR/Corefile" <<CONF
. {
  bind $DNS_IP
  ready $DNS_IP:8181
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG lab
  }
}
CONF
  spawn coredns coredns -conf "$DIR/Corefile"
  # The zeros leave the kernel's conntrack settings alone.
  spawn kube-proxy kube-proxy --kubeconfig "$KUBECONFIG" --hostname-override real-0 --masquerade-all --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  await curl -sf "http://$DNS_IP:8181/ready"
  await curl -sfk --max-time 2 https://198.51.100.1/readyz
}

restart() {
  local command
  [ -f "$DIR/$1.args" ] || die "The lab runs no daemon named '$1'."
  mapfile -d '' command <"$DIR/$1.args"
  signal KILL "$1"
  # Its ports stay bound until its last thread has gone, which can be after its first.
  await sh -c "[ \$(ls /proc/$(<"$DIR/$1.pid")/task | wc -l) -le 1 ]"
  spawn "$1" "${command[@]}"
  await kubectl get --raw /readyz
}

down() {
  claimed || return 0
  stop_node 0
  stop_node 1
  release
}

check_daemons() {
  local file name
  for file in "$DIR"/*.pid; do
    name=$(basename "$file" .pid)
    running "$name" || die "The lab's $name has died. The end of its log:"$'\n'"$(tail -n 30 "$DIR/$name.log")"
  done
}

is_up() { claimed && has_network; }
require_up() { is_up || die "No cluster is up in $DIR: run $0 up"; }

[ $# -gt 0 ] || usage
require_linux_root
case $1 in
  install) install_tools ;;
  up)
    down
    install_tools
    claim
    start_network
    start_control_plane
    start_registries
    start_node 0 203.0.113.0/24
    await kubectl get serviceaccount default
    echo "cluster ready: LAB_DIR=$DIR $0 run kubectl get nodes"
    ;;
  agent-sandbox) require_up; start_agent_sandbox ;;
  services) require_up; start_services ;;
  add-node) require_up; start_node 1 198.18.0.0/27 ;;
  remove-node) require_up; remove_second_node ;;
  run) require_up; shift; exec nsenter --net="/run/netns/$NETNS" "$@" ;;
  restart) require_up; restart "${2:-}" ;;
  status) is_up && check_daemons ;;
  down) down ;;
  *) usage ;;
esac
