# The worker and the console share a pod, so that the workspace's file locks hold between them.
apiVersion: v1
kind: ServiceAccount
metadata: {name: workspace}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: workspace}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 200Gi}
---
apiVersion: v1
kind: Service
metadata: {name: console}
spec:
  selector: {app: workspace}
  ports: [{port: 8765}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: workspace}
spec:
  selector:
    matchLabels: {app: workspace}
  template:
    metadata:
      labels: {app: workspace, culicast/ray: node}
      annotations: {kubectl.kubernetes.io/default-container: worker}
    spec:
      serviceAccountName: workspace
      volumes:
        - {name: workspace, persistentVolumeClaim: {claimName: workspace}}
        - {name: shared-memory, emptyDir: {medium: Memory}}
      initContainers:
        - name: prepare
          image: culicast-cpu
          args: [prepare-workspace]
          envFrom: [{configMapRef: {name: site}}]
          volumeMounts: [{name: workspace, mountPath: /workspace}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      containers:
        - name: worker
          image: culicast-cpu
          args: [start-worker]
          envFrom:
            - configMapRef: {name: site}
            - secretRef: {name: accounts, optional: true}  # for sources and alerts
          env:
            - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
            - {name: MLFLOW_TRACKING_USERNAME, value: culicast}
            - name: MLFLOW_TRACKING_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: MLFLOW_PASSWORD}}
            - {name: PREFECT_API_URL, value: "http://prefect:4200/api"}
            - name: PREFECT_API_AUTH_STRING
              valueFrom: {secretKeyRef: {name: passwords, key: PREFECT_AUTH_STRING}}
            - {name: RAY_ADDRESS, value: "ray-head-svc:6379"}
            - name: RAY_AUTH_TOKEN  # KubeRay makes this secret
              valueFrom: {secretKeyRef: {name: ray, key: auth_token}}
            - {name: HF_HOME, value: /workspace/.culicast/cache/huggingface}
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
            - {name: shared-memory, mountPath: /dev/shm}
          livenessProbe:
            exec: {command: [wget, -qO-, "http://127.0.0.1:8080/health"]}
            initialDelaySeconds: 180
            periodSeconds: 60
            timeoutSeconds: 20
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {memory: 16Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        - name: console
          image: culicast-cpu
          args: [culicast, console, --host, 0.0.0.0, --port, "8765", --allow-host, $(CONSOLE_NAME)]
          env:
            - {name: CONSOLE_NAME, value: localhost}
            - {name: CULICAST_MLFLOW_PAGE, value: "http://localhost:5000"}
            - {name: CULICAST_PREFECT_PAGE, value: "http://localhost:4200"}
            - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
            - {name: MLFLOW_TRACKING_USERNAME, value: culicast}
            - name: MLFLOW_TRACKING_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: MLFLOW_PASSWORD}}
            - {name: PREFECT_API_URL, value: "http://prefect:4200/api"}
            - name: PREFECT_API_AUTH_STRING
              valueFrom: {secretKeyRef: {name: passwords, key: PREFECT_AUTH_STRING}}
          volumeMounts: [{name: workspace, mountPath: /workspace}]
          readinessProbe:
            httpGet:
              path: /health
              port: 8765
              httpHeaders: [{name: Host, value: localhost}]  # it refuses the pod's address
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
