# The conditions of the EKS node monitoring agent name a part that works, so False is bad.
# A condition stays False until the agent restarts, so `for` filters out nothing.
health:
  conditions:
    - { type: KernelReady, status: ["False"], for: 10m, mode: drain }
    # A few log lines can set these two reasons on a healthy node, so its jobs may finish.
    - { type: ContainerRuntimeReady, status: ["False"], for: 10m, mode: wait, reasons: [PodStuckTerminating] }
    - { type: NetworkingReady, status: ["False"], for: 10m, mode: wait, reasons: [IPAMDNotReady] }
    - { type: ContainerRuntimeReady, status: ["False"], for: 10m, mode: drain }
    - { type: NetworkingReady, status: ["False"], for: 10m, mode: drain }
    # The agent overwrites the reason of a GPU fault, but the XID stays in the message.
    - { type: AcceleratedHardwareReady, status: ["False"], for: 5m, mode: drain, messages: ["*XID-*"] }
    # DCGMError means only that the agent cannot see the GPUs, and older agents report DCGMHealthCode122 by mistake.
    - {
        type: AcceleratedHardwareReady,
        status: ["False"],
        for: 5m,
        mode: drain,
        exceptReasons: [DCGMError, DCGMHealthCode122],
      }
    # Pods that already have their volumes are usually fine, so they may finish.
    - { type: StorageReady, status: ["False"], for: 10m, mode: wait }
