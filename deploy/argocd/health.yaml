# Merge this into argocd-cm.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: argocd
data:
  resource.customizations: |
    "tenantry.dev/*":
      health.lua: |
        local status = obj.status
        if status == nil or status.observedGeneration ~= obj.metadata.generation then
          return { status = "Progressing", message = "the newest spec has not been seen yet" }
        end
        if status.reason == "Paused" then
          return { status = "Suspended", message = status.message }
        end
        local health = { Ready = "Healthy", Failed = "Degraded" }
        return { status = health[status.phase] or "Progressing", message = status.message }
