# Gives Ray's worker the host's GPUs: docker compose -f compose.yaml -f compose.gpu.yaml up
services:
  ray-worker:
    image: culicast:cuda
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    deploy:
      replicas: 1  # a second would count the same GPUs again
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
