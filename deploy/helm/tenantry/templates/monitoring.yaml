{{- $worker := dict "root" . "component" "worker" }}
{{- if .Values.metrics.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "tenantry.metadata" $worker | nindent 2 }}
    {{- with .Values.metrics.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tenantry
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: {{ include "tenantry.workers" . }} }
  endpoints:
    # honorLabels keeps a bucket's or a tier's own namespace label.
    - { port: http, path: /metrics, honorLabels: true }
{{- if .Values.sts.enabled }}
{{- $sts := dict "root" . "component" "sts" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "tenantry.metadata" $sts | nindent 2 }}
    {{- with .Values.metrics.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "tenantry.selector" $sts | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      honorLabels: true
      {{- with .Values.sts.tls.secretName }}
      scheme: https
      tlsConfig:
        serverName: {{ $.Release.Name }}-sts.{{ $.Release.Namespace }}.svc
        ca: { secret: { name: {{ quote . }}, key: ca.crt } }
      {{- end }}
{{- end }}
{{- end }}
{{- if .Values.metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "tenantry.metadata" $worker | nindent 2 }}
    {{- with .Values.metrics.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $runbooks := .Values.metrics.prometheusRule.runbookUrl | toJson | trimSuffix "\"" }}
  {{- regexReplaceAll "runbook_url: docs/guides/runbooks.md(#\\w+)" (.Files.Get "files/alerts.yaml") (printf "runbook_url: %s${1}\"" (replace "$" "$$" $runbooks)) | nindent 2 }}
{{- end }}
{{- if .Values.metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tenantry.metadata" (dict "root" . "component" "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
data:
  tenantry.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
