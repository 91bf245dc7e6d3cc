{{- if and .Values.networkPolicy.enabled (ne .Values.host "builtin") }}
{{- $onCrossplane := eq .Values.host "crossplane" }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-hooks
  # Crossplane runs functions in its own namespace.
  namespace: {{ ternary .Values.crossplane.namespace .Release.Namespace $onCrossplane | quote }}
spec:
  podSelector:
    matchLabels:
      {{- include "tenantry.selector" (dict "root" . "component" "hooks") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: {{ ternary 9443 8080 $onCrossplane }}
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ (index .Values .Values.host).namespace | quote }}
        {{- range .Values.networkPolicy.extraFrom }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
