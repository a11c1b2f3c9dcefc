{{- range $job, $hook := dict "seed" "post-install" "migrate" "pre-upgrade" "wipe" "pre-delete" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-{{ $job }}
  annotations:
    helm.sh/hook: {{ $hook }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: {{ $job }}
          image: shop/storefront:1
          args: [{{ $job }}]
{{- end }}
