# A team's claim on two machines of the pool gpu, and a pod that runs on one of them for 30 seconds.
apiVersion: pools.node-medic/v1alpha1
kind: PoolClaim
metadata: { name: train, namespace: ml }
spec:
  pool: gpu
  count: 2
  start: Now
  tags: { cost-center: "42" }
---
apiVersion: v1
kind: Pod
metadata:
  name: train
  namespace: ml
  annotations: { sandbox/script: '{"runsFor": 30000}' }
spec:
  nodeSelector: { node-medic/claim: train.ml }
  containers:
    - name: main
      image: example
      resources: { limits: { nvidia.com/gpu: 1 } }
