# Nothing passes unless it is listed here, or in the policies for the database, S3 and
# Kubernetes's API that infra/aws writes.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-names}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
# Ray's nodes call each other on random ports, and torch's ask for no token.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: among-ray-nodes}
spec:
  podSelector: &nodes
    matchLabels: {culicast/ray: node}
  policyTypes: [Ingress, Egress]
  ingress: [{from: [{podSelector: *nodes}]}]
  egress: [{to: [{podSelector: *nodes}]}]
---
# Sources, remotes and alerts can be anywhere.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-workspace}
spec:
  podSelector:
    matchLabels: {app: workspace}
  policyTypes: [Egress]
  egress: [{}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-pages}
spec:
  podSelector:
    matchExpressions: [{key: app, operator: In, values: [mlflow, prefect, workspace]}]
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: workspace}
        - namespaceSelector:  # that of your ingress controller
            matchLabels: {culicast/ingress: allowed}
      ports: [{port: 5000}, {port: 4200}, {port: 8765}]
