{{- define "tenantry.selector" -}}
app.kubernetes.io/name: tenantry
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "tenantry.metadata" -}}
name: {{ .root.Release.Name }}-{{ .component }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "tenantry.selector" . | nindent 2 }}
{{- end }}

{{/* One component for each shard. The first is the worker that there is without shards. */}}
{{- define "tenantry.workers" -}}
["worker"{{ range untilStep 1 (int .Values.worker.shards) 1 }}, "worker-{{ . }}"{{ end }}]
{{- end }}

{{- define "tenantry.ipFamilies" -}}
{{- with .Values.network.ipFamilyPolicy }}
ipFamilyPolicy: {{ . }}
{{- end }}
{{- with .Values.network.ipFamilies }}
ipFamilies: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "tenantry.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "tenantry.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "tenantry.selector" . | nindent 4 }}
  ports:
    - { name: http, port: {{ .port }}, targetPort: http }
  {{- include "tenantry.ipFamilies" .root | nindent 2 }}
{{- end }}

{{/* The fields that all of our pods share. `values` is .Values.worker or .Values.hooks. */}}
{{- define "tenantry.pod" -}}
{{- if .root.Values.openshift.enabled }}
hostUsers: false
{{- end }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" }}
{{- with index $.values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* A Deployment as far as its pod's own fields, which callers add with an indent of 6. */}}
{{- define "tenantry.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tenantry.metadata" . | nindent 2 }}
spec:
  replicas: {{ .values.replicas }}
  selector:
    matchLabels:
      {{- include "tenantry.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tenantry.selector" . | nindent 8 }}
    spec:
      {{- include "tenantry.pod" . | nindent 6 }}
{{- end }}

{{/* Follows "tenantry.container", for a pod that serves HTTPS with the named Secret. */}}
{{- define "tenantry.tls" }}
{{- with . }}
            - { name: TLS_SERVER_CERTS_DIR, value: /tls }
          volumeMounts:
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - { name: tls, secret: { secretName: {{ quote . }} } }
{{- end }}
{{- end }}

{{/* The fields that all of our containers share. It ends inside `env`, so that callers can add to that. */}}
{{- define "tenantry.container" -}}
resources: {{ toJson .values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
env:
  - { name: LOG_LEVEL, value: {{ .root.Values.logLevel | quote }} }
  {{- if ne .component "sts" }}
  - { name: CLUSTER_DOMAIN, value: {{ .root.Values.clusterDomain | quote }} }
  {{- if .root.Values.openshift.enabled }}
  - { name: OPENSHIFT, value: "true" }
  {{- end }}
  {{- end }}
  {{- with .values.bindAddress }}
  - { name: BIND_ADDRESS, value: {{ quote . }} }
  {{- end }}
{{- end }}

{{- define "tenantry.imageAndProbes" -}}
image: {{ printf "%s:%s" .root.Values.image.repository (.root.Values.image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
ports:
  - { name: http, containerPort: {{ .port }} }
startupProbe:
  httpGet: { path: /healthz, port: http, scheme: {{ .scheme }} }
  periodSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: { path: /healthz, port: http, scheme: {{ .scheme }} }
  timeoutSeconds: 5
readinessProbe:
  httpGet: { path: /readyz, port: http, scheme: {{ .scheme }} }
  timeoutSeconds: 5
{{- end }}

{{/* What a host needs in order to own a Tenant's children. */}}
{{- define "tenantry.childRules" -}}
{{- range .root.Files.Get "files/children.yaml" | fromYamlArray }}
- apiGroups: [{{ ternary "" (dir .apiVersion) (eq .apiVersion "v1") | quote }}]
  resources: [{{ .resource }}]
  verbs: {{ toJson $.verbs }}
{{- end }}
- apiGroups: [tenantry.dev]
  resources: [tenants/finalizers]
  verbs: [update]
{{- end }}

{{- define "tenantry.keysNamespace" -}}
{{ .Values.sts.keysNamespace | default (printf "%s-sts-keys" .Release.Name) }}
{{- end }}

{{/* A Role in `namespace`, or else a ClusterRole, as far as its rules. */}}
{{- define "tenantry.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}Role{{ else }}ClusterRole{{ end }}
metadata:
  name: {{ .root.Release.Name }}-{{ .role }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
{{- end }}

{{/* Binds `role` to the account of `component`, which by default is the worker. */}}
{{- define "tenantry.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .root.Release.Name }}-{{ .role }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ .kind | default "ClusterRole" }}, name: {{ .root.Release.Name }}-{{ .role }} }
subjects:
  - { kind: ServiceAccount, name: {{ .root.Release.Name }}-{{ .component | default "worker" }}, namespace: {{ .root.Release.Namespace | quote }} }
{{- end }}
