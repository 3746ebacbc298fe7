apiVersion: v1
kind: Namespace
metadata:
  name: culicast
  labels:
    pod-security.kubernetes.io/enforce: restricted
