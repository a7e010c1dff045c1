apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: berth
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: berth
  # A follower is never ready, so neither a start in order nor a rolling update would get past one.
  podManagementPolicy: Parallel
  updateStrategy:
    type: {{ gt (int .Values.replicas) 1 | ternary "OnDelete" "RollingUpdate" }}
    rollingUpdate: {{ gt (int .Values.replicas) 1 | ternary "null" "{partition: 0}" }}
  selector:
    matchLabels: {{- include "berth.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.labels" . | nindent 8 }}
      annotations:
        # A host reads its files when it starts, so a change to them must make a new pod.
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
    spec:
      serviceAccountName: berth
      # The Service's variables would start with BERTH_, as the host's own do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise each start would open the private files of the state to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: host
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args: [serve, -c, /etc/berth/berth.cfg]
          env:
            - {name: BERTH_STATE_DIR, value: /var/lib/berth/state}
            {{- with .Values.postgresql.passwordSecret }}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.postgresql.passwordKey }}}
            {{- end }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: {{ int .Values.dashboard.port }}}
          # Followers answer on their socket, but only the leader serves HTTP.
          startupProbe:
            exec: {command: [berth, queues]}
            periodSeconds: 5
            timeoutSeconds: 20
            failureThreshold: 120
          livenessProbe:
            exec: {command: [berth, queues]}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 2
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/berth, readOnly: true}
            - {name: state, mountPath: /var/lib/berth}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: berth}}
        - {name: tmp, emptyDir: {}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "berth.labels" . | nindent 20 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ quote .Values.storage.size }}}
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
