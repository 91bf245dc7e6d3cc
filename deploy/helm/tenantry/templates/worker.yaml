apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tenantry.metadata" (dict "root" . "component" "worker") | nindent 2 }}
{{- $components := include "tenantry.workers" . | fromJsonArray }}
{{- range $shard, $component := $components }}
{{- $worker := dict "root" $ "component" $component "values" $.Values.worker "port" 8081 "scheme" "HTTP" }}
---
{{ include "tenantry.service" $worker }}
---
{{ include "tenantry.deployment" $worker }}
      serviceAccountName: {{ $.Release.Name }}-worker
      containers:
        - name: worker
          args: [worker, --leader-elect{{ if eq $.Values.host "builtin" }}, --driver{{ end }}{{ if $.Values.objectBucketClaims.enabled }}, --object-bucket-claims{{ end }}]
          {{- include "tenantry.imageAndProbes" $worker | nindent 10 }}
          # Where kustomize users put CLUSTER_ID.
          envFrom:
            - configMapRef: { name: {{ $.Release.Name }}-settings, optional: true }
          {{- include "tenantry.container" $worker | nindent 10 }}
            - name: LEASE_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - { name: RESYNC, value: {{ $.Values.worker.resync | quote }} }
            {{- if gt (len $components) 1 }}
            - { name: SHARDS, value: {{ len $components | quote }} }
            - { name: SHARD, value: {{ quote $shard }} }
            {{- end }}
            {{- with $.Values.clusterId }}
            - { name: CLUSTER_ID, value: {{ quote . }} }
            {{- end }}
            {{- with $.Values.watchNamespaces }}
            - { name: WATCH_NAMESPACES, value: {{ join "," . | quote }} }
            {{- end }}
            {{- $stsTls := and $.Values.sts.enabled $.Values.sts.tls.secretName }}
            {{- if $.Values.sts.enabled }}
            - { name: STS_ENDPOINT, value: "http{{ if $stsTls }}s{{ end }}://{{ $.Release.Name }}-sts.{{ $.Release.Namespace }}.svc:8082" }
            - { name: STS_NAMESPACE, value: {{ include "tenantry.keysNamespace" $ | quote }} }
            - { name: STS_SESSION, value: {{ $.Values.sts.session | quote }} }
            {{- end }}
            {{- range $name, $value := $.Values.worker.env }}
            - { name: {{ quote $name }}, value: {{ quote $value }} }
            {{- end }}
      {{- if $stsTls }}
            - { name: STS_CA_FILE, value: /sts/ca.crt }
          volumeMounts:
            - { name: sts, mountPath: /sts, readOnly: true }
      volumes:
        - { name: sts, secret: { secretName: {{ quote $stsTls }}, items: [{ key: ca.crt, path: ca.crt }] } }
      {{- end }}
{{- end }}
