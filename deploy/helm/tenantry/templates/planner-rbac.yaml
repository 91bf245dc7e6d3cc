# What "tenantry plan --cluster" reads. It is bound to nobody: whoever gets it can read every Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-planner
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
