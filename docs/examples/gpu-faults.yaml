# Reboots or replaces a GPU node, by the errors that the EKS node monitoring agent reports.
# The agent overwrites a condition's reason within 5 minutes, but its message keeps every XID, so the rules read both.
# The first rule that fits decides, so a node with errors from both lists is replaced. The lists follow Karpenter's node
# repair. Add the other rules of node-monitoring-agent.yaml as you need them.
removal:
  reboot: { enabled: true }
health:
  conditions:
    - type: AcceleratedHardwareReady
      status: ["False"]
      for: 5m
      mode: drain
      remedy: replace
      messages: ["*XID-64*", "*XID-74*", "*XID-79*", "*XID-119*", "*XID-120*", "*XID-142*", "*XID-151*"]
    - type: AcceleratedHardwareReady
      status: ["False"]
      for: 5m
      mode: drain
      remedy: replace
      reasons:
        [
          NvidiaXID64Error,
          NvidiaXID74Error,
          NvidiaXID79Error,
          NvidiaXID119Error,
          NvidiaXID120Error,
          NvidiaXID142Error,
          NvidiaXID151Error,
        ]
    - type: AcceleratedHardwareReady
      status: ["False"]
      for: 5m
      mode: drain
      remedy: reboot
      messages:
        [
          "*XID-46*",
          "*XID-48*",
          "*XID-54*",
          "*XID-62*",
          "*XID-63*",
          "*XID-95*",
          "*XID-109*",
          "*XID-110*",
          "*XID-136*",
          "*XID-140*",
          "*XID-143*",
          "*XID-155*",
          "*XID-156*",
          "*XID-158*",
        ]
    - type: AcceleratedHardwareReady
      status: ["False"]
      for: 5m
      mode: drain
      remedy: reboot
      reasons:
        [
          NvidiaXID46Error,
          NvidiaXID48Error,
          NvidiaXID54Error,
          NvidiaXID62Error,
          NvidiaXID63Error,
          NvidiaXID95Error,
          NvidiaXID109Error,
          NvidiaXID110Error,
          NvidiaXID136Error,
          NvidiaXID140Error,
          NvidiaXID143Error,
          NvidiaXID155Error,
          NvidiaXID156Error,
          NvidiaXID158Error,
        ]
    # After any other fault, jobs may finish. DCGMError means only that the agent cannot see the GPUs, and older agents
    # report DCGMHealthCode122 by mistake.
    - type: AcceleratedHardwareReady
      status: ["False"]
      for: 30m
      mode: wait
      remedy: replace
      exceptReasons: [DCGMError, DCGMHealthCode122]
