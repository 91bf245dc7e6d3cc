{{- $items := .Files.Get "files/items.yaml" | fromYaml }}
{{- include "tenantry.role" (dict "root" . "role" "worker") }}
rules:
  - apiGroups: [tenantry.dev]
    resources: [objectstores{{ range $items.all }}, {{ . }}{{ end }}]
    verbs: [get, list, watch, patch]
  - apiGroups: [tenantry.dev]
    resources: [objectstores/status{{ range $items.all }}, {{ . }}/status{{ end }}]
    verbs: [patch]
  - apiGroups: [tenantry.dev]
    resources: [storeoffers]
    verbs: [get, list, watch, create, update, delete]
  # To tell an entry that was removed from a whole Tenant that is being deleted.
  - apiGroups: [tenantry.dev]
    resources: [tenants]
    verbs: [get]
  # To own the Secrets that they write.
  - apiGroups: [tenantry.dev]
    resources: [{{ join "/finalizers, " $items.ownSecrets }}/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To grow the volumes of pools, and keep them from being pruned. It never creates or deletes a claim.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, patch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list, watch]
  {{- if .Values.objectBucketClaims.enabled }}
  - apiGroups: [objectbucket.io]
    resources: [objectbucketclaims]
    verbs: [get, list, watch, patch]
  - apiGroups: [objectbucket.io]
    resources: [objectbucketclaims/status]
    verbs: [patch]
  # To make and own the Bucket and the ConfigMap of each.
  - apiGroups: [objectbucket.io]
    resources: [objectbucketclaims/finalizers]
    verbs: [update]
  - apiGroups: [tenantry.dev]
    resources: [buckets]
    verbs: [create, delete]
  # Kubernetes asks for delete of whoever changes an owner.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch, delete]
  {{- end }}
  {{- if eq .Values.host "builtin" }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [tenantry.dev]
    resources: [tenants]
    verbs: [list, watch, patch]
  - apiGroups: [tenantry.dev]
    resources: [tenants/status]
    verbs: [patch]
  {{- include "tenantry.childRules" (dict "root" . "verbs" (list "get" "list" "watch" "create" "patch" "delete")) | nindent 2 }}
  {{- end }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "tenantry.binding" (dict "root" $ "role" "worker" "namespace" .) }}
{{- end }}
{{- /* For sharing by label, for namespaces that are being deleted, and for the uid of kube-system. */}}
{{- include "tenantry.role" (dict "root" . "role" "namespaces") }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  {{- if .Values.objectBucketClaims.enabled }}
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  {{- end }}
{{- include "tenantry.binding" (dict "root" . "role" "namespaces") }}
{{- include "tenantry.role" (dict "root" . "role" "lease" "namespace" .Release.Namespace) }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Of every shard that there can have been: its stores are taken over under its Lease.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tenantry{{ range untilStep 1 16 1 }}, tenantry-{{ . }}{{ end }}]
    verbs: [get, update]
{{- include "tenantry.binding" (dict "root" . "role" "lease" "kind" "Role" "namespace" .Release.Namespace) }}
{{- if .Values.watchNamespaces }}
{{- /* What a deleted namespace left on a server is reported in default. */}}
{{- include "tenantry.role" (dict "root" . "role" "events" "namespace" "default") }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
{{- include "tenantry.binding" (dict "root" . "role" "events" "kind" "Role" "namespace" "default") }}
{{- end }}
