# Placeholders. Keep real keys encrypted, for example with SOPS.
apiVersion: v1
kind: Secret
metadata: { name: root, namespace: storage }
stringData: { accesskey: root-key, secretkey: replace-me }
---
apiVersion: v1
kind: Secret
metadata: { name: cold, namespace: storage }
stringData: { accesskey: cold-key, secretkey: replace-me }
---
apiVersion: v1
kind: Secret
metadata: { name: archive, namespace: storage }
stringData: { accesskey: archive-key, secretkey: replace-me }
