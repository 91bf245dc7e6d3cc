apiVersion: v2
name: tenantry
description: Keeps RustFS, MinIO and Garage matching a Tenant in Git.
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: '>=1.30.0-0'
