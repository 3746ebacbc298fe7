apiVersion: v1
kind: ServiceAccount
metadata: {name: mlflow}
---
apiVersion: v1
kind: Service
metadata: {name: mlflow}
spec:
  selector: {app: mlflow}
  ports: [{port: 5000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mlflow}
spec:
  selector:
    matchLabels: {app: mlflow}
  template:
    metadata:
      labels: {app: mlflow}
    spec:
      serviceAccountName: mlflow
      containers:
        - name: mlflow
          image: culicast-cpu
          args: [start-mlflow]
          envFrom: [{configMapRef: {name: site}}]
          env:
            - {name: PGUSER, value: mlflow}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: MLFLOW_DB_PASSWORD}}
            - name: MLFLOW_AUTH_ADMIN_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: MLFLOW_PASSWORD}}
            - name: MLFLOW_FLASK_SERVER_SECRET_KEY
              valueFrom: {secretKeyRef: {name: passwords, key: MLFLOW_COOKIE_KEY}}
          readinessProbe:
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
