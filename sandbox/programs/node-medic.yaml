# What `npm run sandbox` runs with, unless it is given --config.
health:
  stuckPods: true
  missingNodes: true
  conditions: [{ type: Ready, status: ["False", Unknown], for: 10m, mode: drain }]
removal:
  watch: true
  karpenter: true
  moveServices: true
  # Both are 15m by default.
  soak: 30s
  joinTimeout: 2m
  reboot: { enabled: true }
pools:
  - name: gpu
    match: { name: gpu-* }
    dedicated: true
    onDemand: { max: 4, idleTimeout: 1m, watch: true }
    claims: { tagKeys: [cost-center] }
