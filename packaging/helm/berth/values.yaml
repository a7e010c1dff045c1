image:
  # Required. No image is published: build one with packaging/Dockerfile.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullSecrets: []

# The text of berth.cfg, except `executor`, `journal` and `plugins`, which the chart writes.
config: |
  flavors = ({ name = "any"; });
  queues = ({ name = "default"; flavor = "any"; quota = "cpu=8,memory=32Gi"; });
# Files that it names, as NAME: TEXT. They lie beside it, in a ConfigMap, so they must hold no secret.
files: {}
# The settings of built-in plugins, as PLUGIN: {SETTING: VALUE}. Naming a plugin turns it on.
plugins:
  exec-kubernetes: {}
  web: {}

dashboard:
  port: 8470
  # Names by which it is reached, besides the Service's own.
  hosts: []

# More than one needs PostgreSQL.
replicas: 1
postgresql:
  # Such as postgresql://berth@db.example.org/berth?sslmode=require. Without it the journal is on the volume.
  address: ""
  # A Secret in the release's namespace, and its key that holds the password.
  passwordSecret: ""
  passwordKey: password

# Each replica's volume, for jobs' output and the SQLite journal. `helm upgrade` cannot change these.
storage:
  size: 20Gi
  # The default is the cluster's.
  className: ""

# Kubernetes users as whom Berth may create the Jobs of `berth submit`.
impersonate: []

# These go into the pod as they are.
resources:
  requests: {cpu: 500m, memory: 512Mi}
env: []
nodeSelector: {}
tolerations: []
priorityClassName: ""
