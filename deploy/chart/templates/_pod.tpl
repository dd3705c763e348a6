{{/* Both templates take `root`, a `component` and its merged `settings`. */}}

{{/* A pod's template, up to its containers. */}}
{{- define "shunter.pod" -}}
{{- $settings := .settings -}}
metadata:
  {{- $own := include "shunter.selector" .root | fromYaml }}
  {{- $_ := set $own "app.kubernetes.io/component" .component }}
  labels: {{- merge $own $settings.podLabels | toYaml | nindent 4 }}
  {{- with $settings.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  # A Service whose name begins with "shunter" would otherwise set SHUNTER_* variables.
  enableServiceLinks: false
  # The pod's own init is then process 1. It reaps orphans, and lets SIGTERM end a starting process.
  shareProcessNamespace: true
  terminationGracePeriodSeconds: {{ int $settings.terminationGracePeriodSeconds }}
  securityContext: {{- toYaml $settings.podSecurityContext | nindent 4 }}
  {{- range $key := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- with get $settings $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with .root.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ toJson . }}
    {{- end }}
  {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    - {name: cache, emptyDir: {}}
    {{- range $folder, $source := $settings.volumes }}
    - {{ merge (dict "name" (include "shunter.volume" $folder)) $source | toJson }}
    {{- end }}
{{- end -}}

{{- define "shunter.volume" -}}
folder-{{ sha256sum . | trunc 8 }}
{{- end -}}

{{/*
A container that runs `shunter` with the given `arguments`. Kubernetes would expand $(NAME) in an
argument or a variable, so each $ is doubled.
*/}}
{{- define "shunter.container" -}}
{{- $image := .root.Values.image -}}
{{- $settings := .settings -}}
{{- if not (and $image.repository (or $image.tag $image.digest)) -}}
  {{- fail "Set image.repository, and image.tag or image.digest, to your project's image. `shunter init` writes its Dockerfile." -}}
{{- end -}}
{{- if not (or $settings.env.SHUNTER_KAFKA $settings.secrets.SHUNTER_KAFKA) -}}
  {{- fail "Set defaults.env.SHUNTER_KAFKA to your brokers, as HOST:PORT with commas between them." -}}
{{- end -}}
{{- if not $settings.secrets.SHUNTER_LEDGER -}}
  {{- fail "Set defaults.secrets.SHUNTER_LEDGER to {name: SECRET, key: KEY}, for a Secret that holds the ledger's postgresql:// URL." -}}
{{- end -}}
{{- $defaults := include "shunter.merge" (list .root.Values.defaults) | fromJson -}}
{{- range $name := list "SHUNTER_ENCRYPTION_KEYS" "SHUNTER_ENCRYPTION_KEYS_FILE" "SHUNTER_PREFIX" -}}
  {{- range $kind := list "env" "secrets" -}}
    {{- if ne (dig $kind $name "" $settings | toJson) (dig $kind $name "" $defaults | toJson) -}}
      {{- fail (printf "Every pod and job needs the same %s. Give it only under defaults." $name) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if or $settings.env.SHUNTER_EVENT_INDEX (ne (toJson $settings.secrets.SHUNTER_EVENT_INDEX) (toJson .root.Values.defaults.secrets.SHUNTER_EVENT_INDEX)) -}}
  {{- fail "Every pod and job needs the same event index. Give SHUNTER_EVENT_INDEX only under defaults.secrets." -}}
{{- end -}}
{{- range $name, $_ := $settings.env -}}
  {{- if regexMatch "(^|_)(PASSWORD|SECRETS?|TOKEN|KEYS?)$" $name -}}
    {{- fail (printf "%s is named like a secret, and whoever can read the release can read env. Give it under secrets, as {name: SECRET, key: KEY}." $name) -}}
  {{- end -}}
{{- end -}}
image: {{ print $image.repository (ternary ":" "" (ne $image.tag "")) $image.tag (ternary "@" "" (ne $image.digest "")) $image.digest | toJson }}
imagePullPolicy: {{ $image.pullPolicy }}
command: [shunter]
args: {{ toJson .arguments | replace "$" "$$" }}
env:
  {{- range $name, $value := $settings.env }}
  - {name: {{ toJson $name }}, value: {{ toJson $value | replace "$" "$$" }}}
  {{- end }}
  {{- range $name, $reference := $settings.secrets }}
  - {name: {{ toJson $name }}, valueFrom: {secretKeyRef: {{ toJson $reference }}}}
  {{- end }}
resources: {{- toYaml $settings.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: cache, mountPath: /home/shunter/.cache}
  {{- range $folder, $_ := $settings.volumes }}
  - {name: {{ include "shunter.volume" $folder }}, mountPath: {{ toJson $folder }}}
  {{- end }}
{{- end -}}
