# The conditions of the EKS node monitoring agent name a part that works, so False is bad.
health:
  conditions:
    - { type: KernelReady, status: ["False"], for: 10m, mode: drain }
    - { type: ContainerRuntimeReady, status: ["False"], for: 10m, mode: drain }
    - { type: NetworkingReady, status: ["False"], for: 10m, mode: drain }
    # A DCGM reason means that the agent cannot see the GPUs, not that they are broken.
    - { type: AcceleratedHardwareReady, status: ["False"], for: 5m, mode: drain, exceptReasons: ["DCGM*"] }
    # Pods that already have their volumes are usually fine, so they may finish.
    - { type: StorageReady, status: ["False"], for: 10m, mode: wait }
