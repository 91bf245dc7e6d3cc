apiVersion: meta.pkg.crossplane.io/v1
kind: Function
metadata:
  name: function-tenantry
  annotations:
    meta.crossplane.io/license: Apache-2.0
    meta.crossplane.io/description: Composes a Tenant into storage servers, tiers, policies, users and buckets.
spec:
  crossplane:
    version: '>=v2.0.0-0'
  capabilities: [composition]
