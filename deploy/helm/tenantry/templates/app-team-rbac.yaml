{{- if .Values.rbac.aggregate }}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "get" "list" "watch" "create" "update" "patch" "delete") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-buckets-{{ $role }}
  labels:
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [tenantry.dev]
    resources: {{ toJson ($.Files.Get "files/items.yaml" | fromYaml).forTeams }}
    verbs: {{ toJson $verbs }}
  - apiGroups: [tenantry.dev]
    resources: [storeoffers]
    verbs: [get, list, watch]
  {{- if $.Values.objectBucketClaims.enabled }}
  - apiGroups: [objectbucket.io]
    resources: [objectbucketclaims]
    verbs: {{ toJson $verbs }}
  {{- end }}
{{- end }}
{{- end }}
