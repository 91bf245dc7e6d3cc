# Placeholders. Keep real keys encrypted, for example with SOPS.
apiVersion: v1
kind: Secret
metadata: { name: root, namespace: storage }
stringData: { accesskey: root-key, secretkey: replace-me }
---
apiVersion: v1
kind: Secret
metadata: { name: app-creds, namespace: storage }
stringData: { accesskey: app, secretkey: replace-me }
