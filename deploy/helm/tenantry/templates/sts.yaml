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
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tenantry.metadata" $sts | nindent 2 }}
spec:
  replicas: {{ .Values.sts.replicas }}
  selector:
    matchLabels:
      {{- include "tenantry.selector" $sts | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tenantry.selector" $sts | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}-sts
      enableServiceLinks: false
      {{- include "tenantry.pod" $sts | nindent 6 }}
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
      {{- if $tls }}
            - { name: TLS_SERVER_CERTS_DIR, value: /tls }
          volumeMounts:
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - { name: tls, secret: { secretName: {{ quote $tls }} } }
      {{- end }}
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
