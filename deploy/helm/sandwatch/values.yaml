image:
  # No image is published: push the one from `make dist` or the Dockerfile, and name it here.
  repository: sandwatch
  # The chart's appVersion when empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Sandwatch's configuration file. The chart also follows these keys of it:
#   namespaces           the informer gets a Role in each of these, in place of a ClusterRole
#   provisionNamespaces  the provisioner gets a Role in each of these
#   crashOutput          does what informer.crashOutput does
#   profiles             the informer may also read the controllers that they ask for
#   notify               starts the notifier; a rule with kubernetesEvents lets it write Events where the informer watches
#   log.replicas         follows nats.replicas unless it is set
config: {}

logLevel: info

gateway:
  enabled: true
  replicas: 2
  # One of these is required: tokenSecret, config.access.oidc, config.access.serviceAccountIssuers, or allowUnauthenticated.
  # The gateway's own token is mounted only for an entry of serviceAccountIssuers that means this cluster, and has no role.
  # A Secret whose key tokens.yaml is a token file, from `sandwatch token new`.
  tokenSecret: ""
  # Whoever can connect is then an operator.
  allowUnauthenticated: false
  # A kubernetes.io/tls Secret, to serve HTTPS with.
  tlsSecret: ""
  service: {type: ClusterIP, port: 7700, annotations: {}}
  resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 1Gi}}

informer:
  enabled: true
  replicas: 1
  # With config.namespaces, these two are all that it may read outside them. Without them more verdicts are "unknown".
  # readNodes also covers Karpenter's NodePools and NodeClaims, cluster-autoscaler's status ConfigMap, and the cluster-wide kinds of Kueue and of checks.
  readNodes: true
  readAllPods: false
  # Show a failed container's last lines. This lets the informer read the log of every pod in the namespaces that it watches.
  crashOutput: false
  resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 1Gi}}

projector:
  enabled: true
  replicas: 1
  resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 1Gi}}

provisioner:
  enabled: false
  replicas: 1
  resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 512Mi}}

notifier:
  # It runs only if config.notify has a rule.
  enabled: true
  replicas: 1
  # A Secret with the files that the rules name. Each key is at /etc/sandwatch-notify/KEY, in the notifier's pods alone.
  secret: ""
  resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 512Mi}}

nats:
  # An outside NATS with JetStream: one URL, or several separated by commas. When empty, the chart runs its own.
  url: ""
  # A Secret with a key for each service: informer, projector, gateway, provisioner and, if it runs, notifier. For the chart's own
  # NATS it also has the key route, and is made up when this is empty; name one if you render the chart without a cluster.
  credentialsSecret: ""
  # What those keys hold: the password of the user of that name or, for an outside NATS, a .creds file.
  credentialsType: password
  # A Secret with ca.crt, which makes TLS required. For the chart's own NATS it also has tls.crt and tls.key.
  tlsSecret: ""

  # The rest is for the chart's own NATS.
  # Its liveness probe needs BusyBox, which the alpine images have.
  image: nats:2.15-alpine
  # 1 or 3.
  replicas: 1
  # "always" syncs each write to disk before it is acknowledged.
  syncInterval: 2m
  storage: {size: 10Gi, className: ""}
  resources: {requests: {cpu: 50m, memory: 256Mi}, limits: {memory: 2Gi}}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # NetworkPolicy peers. An empty list means anyone. A gateway's metrics share its port, so with gatewayFrom, name Prometheus in metricsFrom.
  gatewayFrom: []
  metricsFrom: []
  # Who else may reach the chart's NATS, such as another cluster's informer. An empty list means nobody.
  natsFrom: []

# A PodMonitor and a PrometheusRule, for the Prometheus Operator.
monitoring:
  enabled: false
  labels: {}

# The rest is for every pod. DoNotSchedule keeps a service's replicas evenly spread across nodes.
spread: ScheduleAnyway
# Not used on OpenShift, which assigns its own.
runAsUser: 65532
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
# For Sandwatch's pods, such as for config.access.oidc.caFile.
extraVolumes: []
extraVolumeMounts: []
