{{/* A cluster has one Berth, so objects have fixed names, and Helm refuses a second release. */}}
{{- define "berth.labels" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The rules that span values, or that need more words than the schema's errors have. */}}
{{- define "berth.check" -}}
{{- $address := .Values.postgresql.address | default "" }}
{{- if not .Values.image.repository }}
{{- fail "image.repository: no image is published; build one with packaging/Dockerfile, push it, and name it here" }}
{{- else if and (gt (int .Values.replicas) 1) (not $address) }}
{{- fail "replicas: hosts share a journal only in PostgreSQL; set postgresql.address, or keep one replica" }}
{{- else if and $address (not (regexMatch "^postgres(ql)?://" $address)) }}
{{- fail "postgresql.address: write it like postgresql://berth@db.example.org/berth" }}
{{- else if regexMatch "^[a-z]+://[^/@]*:[^/]*@|[?&](ssl)?password=" $address }}
{{- fail "postgresql.address: its password would be in a ConfigMap; put it in a Secret, and name that in postgresql.passwordSecret" }}
{{- else if and .Values.postgresql.passwordSecret (not $address) }}
{{- fail "postgresql.passwordSecret: there is no database to use it for; set postgresql.address" }}
{{- else if hasKey (.Values.files | default dict) "berth.cfg" }}
{{- fail "files: the chart writes berth.cfg; give its text in config" }}
{{- else if pick (.Values.plugins.web | default dict) "listen" "hosts" }}
{{- fail "plugins.web: listen and hosts must agree with the Service; set dashboard.port and dashboard.hosts" }}
{{- end }}
{{- end }}

{{- define "berth.cfg" -}}
{{- $service := printf "berth.%s" .Release.Namespace }}
{{- $hosts := list "berth" $service (print $service ".svc") (print $service ".svc.cluster.local") }}
{{- $hosts = concat $hosts (.Values.dashboard.hosts | default list) }}
{{- $web := dict "listen" (printf "0.0.0.0:%d" (int .Values.dashboard.port)) "hosts" (join "," $hosts) }}
{{- $plugins := merge (dict "web" $web) .Values.plugins }}
{{- /* The user's text comes first, so that an error's line number is the one in it. */ -}}
{{ .Values.config }}
executor = "kubernetes";
journal = {{ .Values.postgresql.address | default "sqlite" | quote }};
plugins = (
{{- range $index, $name := keys $plugins | sortAlpha }}{{ if $index }},{{ end }}
    { name = {{ quote $name }}; settings = {
    {{- range $key, $value := get $plugins $name }}
        {{ $key }} = {{ kindIs "string" $value | ternary $value (toJson $value) | quote }};
    {{- end }}
    }; }
{{- end }}
);
{{ end }}
