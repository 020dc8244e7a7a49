# Merge this into Alertmanager's configuration. Set topic_arn to the stack's output AlertmanagerTopicArn.
route:
  receiver: on-call
  routes:
    # If Alertmanager serves several clusters, match the cluster too: node names repeat between VPCs.
    - receiver: node-medic
      matchers: ['node != ""']
      group_by: ["..."] # one alert in each message, so that none is cut
      group_wait: 0s
      group_interval: 10s
      continue: true
    - receiver: on-call

receivers:
  - name: on-call
  - name: node-medic
    sns_configs:
      - topic_arn: arn:aws:sns:us-east-1:123456789012:TOPIC
        sigv4: { region: us-east-1 }
        send_resolved: true
        subject: node-medic
        # Go's %q gives valid JSON once unprintable characters are replaced.
        message: |
          {{- define "map" -}}
            { {{- range $i, $pair := .SortedPairs }}{{ if $i }},{{ end }}
              {{ printf "%q" .Name }}: {{ reReplaceAll `[^\pL\pM\pN\pP\pS]` " " .Value | printf "%q" }}
            {{- end }} }
          {{- end -}}
          {"alerts": [ {{- range $i, $alert := .Alerts }}{{ if $i }},{{ end }} {
            "status": "{{ .Status }}",
            "startsAt": "{{ .StartsAt.Format "2006-01-02T15:04:05.000Z07:00" }}",
            "endsAt": "{{ .EndsAt.Format "2006-01-02T15:04:05.000Z07:00" }}",
            "labels": {{ template "map" .Labels }},
            "annotations": {{ template "map" .Annotations }}
          } {{- end }} ]}
