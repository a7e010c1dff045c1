# It leads to the one pod that is ready, which is the leader.
apiVersion: v1
kind: Service
metadata:
  name: berth
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  selector: {{- include "berth.labels" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.dashboard.port }}, targetPort: http}
