{{- include "berth.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
data: {{- merge (dict "berth.cfg" (include "berth.cfg" .)) (.Values.files | default dict) | toYaml | nindent 2 }}
