# Reboots or replaces a GPU node, by the error that the EKS node monitoring agent reports.
# The two lists follow Karpenter's node repair. Add the other rules of node-monitoring-agent.yaml as you need them.
removal:
  reboot: { enabled: true }
health:
  conditions:
    - type: AcceleratedHardwareReady
      status: ["False"]
      for: 5m
      mode: drain
      remedy: reboot
      reasons:
        - NvidiaXID46Error
        - NvidiaXID48Error
        - NvidiaXID54Error
        - NvidiaXID62Error
        - NvidiaXID63Error
        - NvidiaXID95Error
        - NvidiaXID109Error
        - NvidiaXID110Error
        - NvidiaXID136Error
        - NvidiaXID140Error
        - NvidiaXID143Error
        - NvidiaXID155Error
        - NvidiaXID156Error
        - NvidiaXID158Error
    - type: AcceleratedHardwareReady
      status: ["False"]
      for: 5m
      mode: drain
      remedy: replace
      reasons: [NvidiaXID64Error, NvidiaXID74Error, NvidiaXID79Error, NvidiaXID119Error, NvidiaXID120Error]
    # After any other fault, jobs may finish. A DCGM reason means that the agent cannot see the GPUs, not that they are broken.
    - type: AcceleratedHardwareReady
      status: ["False"]
      for: 30m
      mode: wait
      remedy: replace
      exceptReasons: ["DCGM*"]
