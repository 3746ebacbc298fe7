# A team's servers on Kubernetes, with the database and the bucket outside. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: culicast

resources:
  - namespace.yaml
  - mlflow.yaml
  - prefect.yaml
  - workspace.yaml
  - ray.yaml
  - network.yaml

# Name the registry that you pushed the two targets of docker/Dockerfile to.
images:
  - {name: culicast-cpu, newName: registry.invalid/culicast, newTag: 0.1.0-cpu}
  - {name: culicast-cuda, newName: registry.invalid/culicast, newTag: 0.1.0-cuda}

patches:
  - target: {kind: Deployment}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: any}
      spec:
        # Each server changes its database's schema as it starts, and the workspace is one disk.
        strategy: {type: Recreate}
        template:
          spec:
            automountServiceAccountToken: false
            # The links would set MLFLOW_PORT to an address, which MLflow reads as a number.
            enableServiceLinks: false
            securityContext:
              runAsNonRoot: true
              fsGroup: 10001
              fsGroupChangePolicy: OnRootMismatch
              seccompProfile: {type: RuntimeDefault}
