{{- if eq .Values.host "metacontroller" }}
{{- $tls := .Values.hooks.tls.secretName }}
{{- $hooks := dict "root" . "component" "hooks" "values" .Values.hooks "port" 8080 "scheme" (ternary "HTTP" "HTTPS" (empty $tls)) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tenantry.metadata" $hooks | nindent 2 }}
automountServiceAccountToken: false
---
{{ include "tenantry.service" $hooks }}
---
{{ include "tenantry.deployment" $hooks }}
      serviceAccountName: {{ .Release.Name }}-hooks
      automountServiceAccountToken: false
      containers:
        - name: hooks
          args: [serve]
          {{- include "tenantry.imageAndProbes" $hooks | nindent 10 }}
          {{- include "tenantry.container" $hooks | nindent 10 }}
      {{- include "tenantry.tls" $tls }}
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: tenantry
spec:
  generateSelector: true
  parentResource:
    apiVersion: tenantry.dev/v1alpha1
    resource: tenants
    ignoreStatusChanges: true
  childResources:
    {{- range .Files.Get "files/children.yaml" | fromYamlArray }}
    {{- if or (not .needs) (dig (.needs | default "") "enabled" false $.Values.AsMap) }}
    - { apiVersion: {{ .apiVersion }}, resource: {{ .resource }}, updateStrategy: { method: InPlace } }
    {{- end }}
    {{- end }}
  hooks:
    {{- range list "sync" "customize" "finalize" }}
    {{ . }}:
      version: {{ $.Values.metacontroller.hookVersion }}
      webhook:
        url: {{ lower $hooks.scheme }}://{{ $.Release.Name }}-hooks.{{ $.Release.Namespace }}.svc:8080/metacontroller/{{ . }}
        {{- if $tls }}
        caBundle:
          secretRef: { name: {{ quote $tls }}, namespace: {{ $.Release.Namespace | quote }}, key: ca.crt }
        {{- end }}
    {{- end }}
{{- end }}
