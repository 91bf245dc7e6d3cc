{{- if .Values.sts.enabled }}
{{- $namespace := include "tenantry.keysNamespace" . }}
{{- if eq $namespace .Release.Namespace }}
{{- fail "sts.keysNamespace: tenantry sts may read every Secret there, so name a namespace that holds nothing else" }}
{{- end }}
{{- if not .Values.sts.keysNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  # Without its Secrets, the keys that pods hold would be revoked.
  annotations: { helm.sh/resource-policy: keep }
{{- end }}
{{- include "tenantry.role" (dict "root" . "role" "sts-tokens") }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - nonResourceURLs: [/openid/v1/jwks]
    verbs: [get]
{{- include "tenantry.binding" (dict "root" . "role" "sts-tokens" "component" "sts") }}
{{- include "tenantry.role" (dict "root" . "role" "sts") }}
rules:
  - apiGroups: [tenantry.dev]
    resources: [accesskeys]
    verbs: [list, watch]
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "tenantry.binding" (dict "root" $ "role" "sts" "component" "sts" "namespace" .) }}
{{- end }}
{{- range $component, $verbs := dict "sts" (list "list" "watch") "worker" (list "get" "create" "update" "delete") }}
{{- include "tenantry.role" (dict "root" $ "role" (printf "%s-keys" $component) "namespace" $namespace) }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: {{ toJson $verbs }}
{{- include "tenantry.binding" (dict "root" $ "role" (printf "%s-keys" $component) "kind" "Role" "component" $component "namespace" $namespace) }}
{{- end }}
{{- end }}
