# Placeholders. Keep real keys encrypted, for example with SOPS.
apiVersion: v1
kind: Secret
metadata: { name: root, namespace: storage }
stringData: { accesskey: root-key, secretkey: replace-me }
---
apiVersion: v1
kind: Secret
metadata: { name: indexer, namespace: storage }
stringData: { token: replace-me }
---
apiVersion: v1
kind: Secret
metadata: { name: dr, namespace: storage }
stringData: { accesskey: dr-key, secretkey: replace-me }
