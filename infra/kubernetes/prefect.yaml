apiVersion: v1
kind: Service
metadata: {name: prefect}
spec:
  selector: {app: prefect}
  ports: [{port: 4200}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prefect}
spec:
  selector:
    matchLabels: {app: prefect}
  template:
    metadata:
      labels: {app: prefect}
    spec:
      containers:
        - name: prefect
          image: culicast-cpu
          args: [start-prefect]
          envFrom: [{configMapRef: {name: site}}]
          env:
            - {name: PGUSER, value: prefect}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: PREFECT_DB_PASSWORD}}
            - name: PREFECT_SERVER_API_AUTH_STRING
              valueFrom: {secretKeyRef: {name: passwords, key: PREFECT_AUTH_STRING}}
          readinessProbe:
            httpGet: {path: /api/ready, port: 4200}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
