{{- if .Values.gateway.enabled }}
{{- $gateway := get (include "shunter.components" . | fromJson) "gateway" }}
{{- if not $gateway.access }}
  {{- fail "Set gateway.access to the content of an access file, which says who may call the gateway. Or set gateway.enabled to false." }}
{{- end }}
{{- $needed := dict }}
{{- range $caller, $key := get $gateway.access "keys" | default dict }}
  {{- $_ := set $needed $key.api_key_env (printf "key of %s" $caller) }}
{{- end }}
{{- range $provider := get $gateway.access "jwt" | default list }}
  {{- with (get $provider "sign_in" | default dict).client_secret_env }}
    {{- $_ := set $needed . (printf "client secret for %s" $provider.issuer) }}
  {{- end }}
{{- end }}
{{- range $variable, $what := $needed }}
  {{- if not (or (hasKey $gateway.secrets $variable) (hasKey $gateway.env (print $variable "_FILE"))) }}
    {{- fail (printf "The %s is read from %s. Set gateway.secrets.%s to {name: SECRET, key: KEY}." $what $variable $variable) }}
  {{- end }}
  {{- if hasKey $.Values.defaults.secrets $variable }}
    {{- fail (printf "Agents' code could read the %s. Move %s from defaults.secrets to gateway.secrets." $what $variable) }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "shunter.name" . }}-access
  labels: {{- include "shunter.labels" . | nindent 4 }}
data:
  access.json: {{ toPrettyJson .Values.gateway.access | toJson }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "shunter.name" . }}-gateway
  labels: {{- include "shunter.labels" . | nindent 4 }}
  {{- with $gateway.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $gateway.service.type }}
  selector: {{- include "shunter.selector" . | nindent 4 }}
    app.kubernetes.io/component: gateway
  ports:
    - {name: api, port: {{ int $gateway.service.port }}, targetPort: http}
{{- end }}
