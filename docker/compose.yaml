# A team's servers on one machine. See docs/deploying.md.
name: culicast

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # the default driver never rotates

x-culicast: &culicast
  <<: *service
  image: culicast:cpu
  pull_policy: never  # nobody publishes it; `setup` builds it

x-health: &health
  interval: 30s
  timeout: 20s
  start_period: 3m
  start_interval: 3s

x-s3: &s3
  AWS_ACCESS_KEY_ID: culicast
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run docker/make-secrets}
  AWS_DEFAULT_REGION: us-east-1
  AWS_ENDPOINT_URL: http://s3:8333
  BUCKET: culicast

x-logins: &logins
  MLFLOW_TRACKING_URI: http://mlflow:5000
  MLFLOW_TRACKING_USERNAME: culicast
  MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD:?run docker/make-secrets}
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_API_AUTH_STRING: ${PREFECT_AUTH_STRING:?run docker/make-secrets}

x-ray-login: &ray-login
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run docker/make-secrets}

x-ray-node: &ray-node
  <<: *culicast
  environment:
    <<: [*s3, *ray-login]
  networks: [ray]
  shm_size: ${RAY_SHARED_MEMORY:-8gb}
  healthcheck:
    <<: *health
    test: [CMD, ray, health-check, --address, "ray-head:6379"]

services:
  postgres:
    <<: *service
    image: postgres:18
    user: postgres
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/make-secrets}
      MLFLOW_DB_PASSWORD: ${MLFLOW_DB_PASSWORD:?run docker/make-secrets}
      PREFECT_DB_PASSWORD: ${PREFECT_DB_PASSWORD:?run docker/make-secrets}
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256
    volumes:
      - postgres:/var/lib/postgresql
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    networks: [database]
    shm_size: 256mb
    healthcheck:
      <<: *health
      # Over TCP, which opens only once the databases are made.
      test: [CMD, pg_isready, --host, 127.0.0.1]

  # Its master, volume and filer ports ask for no key, so they stay on its own loopback.
  seaweedfs:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    user: "1000:1000"
    entrypoint: [weed, -logtostderr=true]
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.port=8334 -s3.port.iceberg=0 -s3.iam=false
    environment:
      <<: *s3
      WEED_MASTER_VOLUME_GROWTH_COPY_1: "1"
    volumes: ["objects:/data"]
    networks: [store]
    stop_grace_period: 1m
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:8334/healthz"]

  # Beside S3, SeaweedFS opens a gRPC port that asks for no key. This passes on S3 alone.
  s3:
    <<: *culicast
    command: socat TCP-LISTEN:8333,fork,reuseaddr,backlog=512,nodelay TCP:seaweedfs:8334,nodelay
    networks: [default, store, ray]
    ports: ["127.0.0.1:8333:8333"]
    depends_on:
      seaweedfs: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:8333/healthz"]

  setup:
    <<: *culicast
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
    restart: "no"
    command:
      - sh
      - -ec
      - |
        python -c "import s3fs; s3fs.S3FileSystem().makedirs('$$BUCKET', exist_ok=True)"
        prepare-workspace
    environment: *s3
    volumes: ["workspace:/workspace"]
    depends_on:
      s3: {condition: service_healthy}

  mlflow:
    <<: *culicast
    command: start-mlflow
    environment:
      <<: *s3
      PGHOST: postgres
      PGUSER: mlflow
      PGPASSWORD: ${MLFLOW_DB_PASSWORD:?run docker/make-secrets}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_PASSWORD:?run docker/make-secrets}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_COOKIE_KEY:?run docker/make-secrets}
      PUBLIC_NAME: ${MLFLOW_NAME:-}
    networks: [default, database]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      setup: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:5000/health"]

  prefect:
    <<: *culicast
    command: start-prefect
    environment:
      PGHOST: postgres
      PGUSER: prefect
      PGPASSWORD: ${PREFECT_DB_PASSWORD:?run docker/make-secrets}
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_AUTH_STRING:?run docker/make-secrets}
    networks: [default, database]
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:4200/api/ready"]

  ray-head:
    <<: *ray-node
    command: ray start --head --port 6379 --num-cpus 0 --include-dashboard false --block

  ray-worker:
    <<: *ray-node
    command: ray start --address ray-head:6379 --block
    deploy:
      replicas: ${RAY_WORKERS:-1}
    depends_on:
      ray-head: {condition: service_healthy}

  worker:
    <<: *culicast
    command: start-worker
    environment:
      <<: [*s3, *logins, *ray-login]
      RAY_ADDRESS: ray-head:6379
      CULICAST_RAY_STORAGE: s3://culicast/checkpoints
      HF_HOME: /workspace/.culicast/cache/huggingface
      # Passed on if .env has them.
      CULICAST_ALERT_URLS:
      OPEN_METEO_API_KEY:
      EARTHDATA_TOKEN:
      CDSE_USERNAME:
      CDSE_PASSWORD:
    volumes:
      - workspace:/workspace
      - ${INBOX:-./inbox}:/inbox:ro
    networks: [default, ray]
    shm_size: ${RAY_SHARED_MEMORY:-8gb}
    depends_on:
      mlflow: {condition: service_healthy}
      prefect: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:8080/health"]

  console:
    <<: *culicast
    command: culicast console --host 0.0.0.0 --port 8765 --allow-host ${CONSOLE_NAME:-localhost}
    environment:
      <<: *logins
      CULICAST_MLFLOW_PAGE: ${CULICAST_MLFLOW_PAGE:-http://localhost:5000}
      CULICAST_PREFECT_PAGE: ${CULICAST_PREFECT_PAGE:-http://localhost:4200}
    volumes: ["workspace:/workspace"]
    ports: ["127.0.0.1:8765:8765"]
    depends_on:
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:8765/health"]

networks:
  database: {internal: true}
  store: {internal: true}
  # Ray's head reports to its makers even after the opt-out, so it gets no route out.
  ray: {internal: true}

volumes:
  postgres:
  objects:
  workspace:
