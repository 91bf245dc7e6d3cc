# Placeholders. Keep real keys encrypted, for example with SOPS.
apiVersion: v1
kind: Secret
metadata: { name: finance-root, namespace: storage }
stringData: { accesskey: root-key, secretkey: replace-me }
---
apiVersion: v1
kind: Secret
metadata: { name: siem, namespace: storage }
stringData: { token: replace-me }
