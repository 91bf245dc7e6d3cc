{{- /* What "tenantry plan --cluster" reads. It is bound to nobody: whoever gets it can read every Secret. */}}
{{- include "tenantry.role" (dict "root" . "role" "planner") }}
rules:
  - apiGroups: [tenantry.dev]
    resources: {{ toJson (concat (list "tenants" "objectstores") (.Files.Get "files/items.yaml" | fromYaml).all) }}
    verbs: [list]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces, pods, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list]
  {{- if .Values.objectBucketClaims.enabled }}
  - apiGroups: [objectbucket.io]
    resources: [objectbucketclaims]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  {{- end }}
