{{- if .Values.sts.enabled }}
{{- $tls := .Values.sts.tls.secretName }}
{{- $sts := dict "root" . "component" "sts" "values" .Values.sts "port" 8082 "scheme" (ternary "HTTP" "HTTPS" (empty $tls)) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tenantry.metadata" $sts | nindent 2 }}
---
{{ include "tenantry.service" $sts }}
---
{{ include "tenantry.deployment" $sts }}
      serviceAccountName: {{ .Release.Name }}-sts
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "tenantry.selector" $sts | nindent 14 }}
      containers:
        - name: sts
          args: [sts]
          {{- include "tenantry.imageAndProbes" $sts | nindent 10 }}
          {{- include "tenantry.container" $sts | nindent 10 }}
            - { name: SHUTDOWN_DELAY, value: 5s }
            - { name: STS_NAMESPACE, value: {{ include "tenantry.keysNamespace" . | quote }} }
            {{- with .Values.watchNamespaces }}
            - { name: WATCH_NAMESPACES, value: {{ join "," . | quote }} }
            {{- end }}
      {{- include "tenantry.tls" $tls }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tenantry.metadata" $sts | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "tenantry.selector" $sts | nindent 6 }}
{{- if .Values.networkPolicy.enabled }}
---
# Where it may connect to is left open: the API server and the stores can be anywhere.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tenantry.metadata" $sts | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tenantry.selector" $sts | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8082
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: tenantry, app.kubernetes.io/instance: {{ .Release.Name | quote }} }
        {{- range concat (.Values.sts.from | default (list (dict "namespaceSelector" dict))) .Values.networkPolicy.extraFrom }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
