{{- /* The role and the gates are those of packaging/kubernetes, moved to the release's namespace. */}}
{{- $paths := keys (fromYaml (.Files.Glob "kubernetes/*.yaml").AsConfig) | sortAlpha }}
{{- if not $paths }}
{{- fail "the chart's link to packaging/kubernetes leads nowhere; copy the chart with cp -rL, or use helm package" }}
{{- end }}
{{- if .Values.impersonate }}{{ $paths = append $paths "optional/impersonate.yaml" }}{{ end }}
{{- range $path := $paths }}
{{- $text := $.Files.Get (print "kubernetes/" $path) }}
{{- $text = replace ":berth-system:" (printf ":%s:" $.Release.Namespace) $text }}
{{- $text = replace "namespace: berth-system" (printf "namespace: %q" $.Release.Namespace) $text }}
{{- $text = replace "resourceNames: [alice]" (print "resourceNames: " (toJson $.Values.impersonate)) $text }}
{{- range $object := splitList "\n---\n" $text }}
{{- if ne (fromYaml $object).kind "Namespace" }}
---
{{ $object }}
{{- end }}
{{- end }}
{{- end }}
