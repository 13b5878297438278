# Survives the loss of any one node, and a power cut to all of them. Needs three nodes.
# Add your own values for the image, authentication and TLS.
config:
  # Well below the volume's size, which also holds the store, twice during a rebuild.
  log: {maxBytes: 20Gi}

spread: DoNotSchedule

gateway:
  replicas: 3
  resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 2Gi}}
informer:
  replicas: 2
  resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 2Gi}}
projector:
  replicas: 2
  resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 2Gi}}
provisioner:
  replicas: 2
notifier:
  replicas: 2

nats:
  replicas: 3
  syncInterval: always
  storage: {size: 50Gi}
  resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 4Gi}}
