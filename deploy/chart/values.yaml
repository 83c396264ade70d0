# The text of the pipeline file: --set-file pipeline=feedlog.yaml. It is text so that Helm cannot round a decimal.
pipeline: ""

# The size of every feed's topic, and so the most processors that can work. It can be raised, never lowered.
partitions: 12

image:
  # Where you pushed the image that deploy/Dockerfile builds.
  repository: feedlog
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Variables for the pipeline file's ${NAME}, in every pod. Each is a text or a reference:
#   KAFKA_BROKERS: kafka:9092
#   KAFKA_PASSWORD: { secretKeyRef: { name: kafka-user, key: password } }
env: {}

# Volumes that every pod can read at /mnt/NAME, for certificates, ${file:...} and `file` feeds:
#   kafka-ca: { secret: { secretName: kafka-ca } }
mounts: {}

# An existing account, for a cloud's workload identity. Its token is never mounted.
serviceAccountName: ""

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }

# `ingest`, `processor` and `console` also take podAnnotations, podLabels, nodeSelector, tolerations,
# nodeAffinity and priorityClassName.
ingest:
  # By default, as many as any feed has legs. 0 suits a pipeline that only reads others' topics.
  replicas: null
  # Whether replicas should be on different nodes (`prefer`) or must be (`require`).
  spread: prefer
  # What a change to the pipeline's feeds does. `restart` replaces one pod at a time, so two legs leave no gap.
  # `reload` restarts only the feeds that changed, in all pods at about the same time.
  onChange: restart
  # How long a new pod must stay ready before the next is replaced. An attempt to connect fails within 10 s.
  minReadySeconds: 20
  spool:
    # Each replica's volume. Keep it above the pipeline's spool.max_size, which is 10GiB by default.
    size: 12Gi
    storageClass: null
  # The Service for the feeds that listen.
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: { cpu: 500m, memory: 256Mi }
    limits: { memory: 1Gi }

processor:
  replicas: 2
  # KEDA sets the replicas, from `replicas` up, by the consumer groups' lag.
  autoscaling:
    enabled: false
    # `partitions` by default.
    maxReplicas: null
    # The backlog, in messages, that calls for one more processor.
    lagPerReplica: 100000
    # A TriggerAuthentication with KEDA's own way into Kafka.
    authentication: ""
  resources:
    requests: { cpu: "1", memory: 256Mi }
    limits: { memory: 1Gi }

console:
  enabled: false
  # The Secret with the token that visitors must give.
  token: { name: "", key: token }
  readOnly: false
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 512Mi }

# The first two need the Prometheus Operator. `labels` are those by which it, or Grafana's sidecar, selects.
monitoring:
  podMonitor: { enabled: false, labels: {} }
  prometheusRule: { enabled: false, labels: {} }
  dashboard: { enabled: false, labels: { grafana_dashboard: "1" } }

# Lets in only these NetworkPolicy peers. An empty list is nobody.
networkPolicy:
  enabled: false
  # To the feeds that listen.
  senders: []
  # To metrics and health.
  scrapers: []
  # To the console.
  visitors: []
  # NetworkPolicy egress rules. With any, all else but DNS is cut off.
  egress: []
