# Placeholders. Keep real keys encrypted, for example with SOPS.
apiVersion: v1
kind: Secret
metadata: { name: root, namespace: storage }
stringData: { accesskey: root-key, secretkey: replace-me }
---
apiVersion: v1
kind: Secret
metadata: { name: remote-root, namespace: storage }
stringData: { accesskey: remote-root-key, secretkey: replace-me }
