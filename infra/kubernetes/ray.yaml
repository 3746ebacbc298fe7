apiVersion: v1
kind: ServiceAccount
metadata: {name: ray-head}  # KubeRay gives it the autoscaler's rights
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ray-worker}
automountServiceAccountToken: false
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: ray}
spec:
  rayVersion: 2.61.0  # as in uv.lock
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      metadata:
        labels: {app: ray, culicast/ray: node}
      spec:
        serviceAccountName: ray-head
        securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: ray
            image: culicast-cpu
            envFrom: [{configMapRef: {name: site}}]
            resources:
              requests: {cpu: "2", memory: 12Gi}  # it supervises every fold that trains
              limits: {memory: 12Gi}
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  workerGroupSpecs:
    - groupName: cpu
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        metadata:
          labels: {app: ray, culicast/ray: node}
        spec:
          serviceAccountName: ray-worker
          restartPolicy: Never  # the autoscaler replaces a lost node
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: ray
              image: culicast-cpu
              envFrom: [{configMapRef: {name: site}}]
              resources:
                limits: {cpu: "7", memory: 28Gi}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    - groupName: gpu
      minReplicas: 0
      maxReplicas: 5
      rayStartParams: {}
      template:
        metadata:
          labels: {app: ray, culicast/ray: node}
        spec:
          serviceAccountName: ray-worker
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: ray
              image: culicast-cuda
              envFrom: [{configMapRef: {name: site}}]
              resources:
                limits: {cpu: "7", memory: 28Gi, nvidia.com/gpu: 1}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
