{{- if eq .Values.host "crossplane" }}
{{- $function := dict "root" . "component" "hooks" "values" .Values.hooks }}
{{- if .Values.crds.install }}
{{- $xrd := .Files.Get "files/xrd.yaml" | fromYaml }}
{{- $_ := set $xrd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{ toYaml $xrd }}
{{- end }}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: tenantry
spec:
  compositeTypeRef: { apiVersion: tenantry.dev/v1alpha1, kind: Tenant }
  mode: Pipeline
  pipeline:
    - step: tenantry
      functionRef: { name: function-tenantry }
---
apiVersion: pkg.crossplane.io/v1
kind: Function
metadata:
  name: function-tenantry
spec:
  package: {{ .Values.crossplane.package | quote }}
  runtimeConfigRef: { name: function-tenantry }
  {{- with .Values.image.pullSecrets }}
  packagePullSecrets: {{ toJson . }}
  {{- end }}
---
apiVersion: pkg.crossplane.io/v1beta1
kind: DeploymentRuntimeConfig
metadata:
  name: function-tenantry
spec:
  deploymentTemplate:
    spec:
      replicas: {{ .Values.hooks.replicas }}
      selector: {}
      template:
        metadata:
          labels:
            {{- include "tenantry.selector" $function | nindent 12 }}
        spec:
          automountServiceAccountToken: false
          {{- include "tenantry.pod" $function | nindent 10 }}
          containers:
            - name: package-runtime
              readinessProbe:
                tcpSocket: { port: 9443 }
              {{- include "tenantry.container" $function | nindent 14 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-crossplane
  labels:
    rbac.crossplane.io/aggregate-to-crossplane: "true"
rules:
  {{- include "tenantry.childRules" (dict "root" . "verbs" (list "get" "list" "watch" "create" "update" "patch" "delete")) | nindent 2 }}
  - apiGroups: [""]
    resources: [secrets, configmaps, pods, persistentvolumeclaims]
    verbs: [get, list, watch]
{{- end }}
