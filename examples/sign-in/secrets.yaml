# Placeholders. Keep real keys encrypted, for example with SOPS.
apiVersion: v1
kind: Secret
metadata: { name: staff-root, namespace: storage }
stringData: { accesskey: root-key, secretkey: replace-me }
---
apiVersion: v1
kind: Secret
metadata: { name: sso, namespace: storage }
stringData: { clientSecret: replace-me }
