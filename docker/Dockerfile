# From the repository's root: docker build -f docker/Dockerfile --target cpu -t culicast:cpu .

FROM ghcr.io/astral-sh/uv:0.14.0 AS uv

FROM python:3.11-slim-trixie AS builder
COPY --from=uv /uv /usr/local/bin/
ENV UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy UV_PYTHON_DOWNLOADS=never \
    VIRTUAL_ENV=/opt/culicast UV_PROJECT_ENVIRONMENT=/opt/culicast
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./

FROM builder AS cpu-packages
RUN --mount=type=cache,target=/root/.cache/uv \
    uv venv "$VIRTUAL_ENV" \
    && uv export --locked --extra team --no-dev --no-emit-project --no-hashes --no-annotate > all.txt \
    && grep -vE '^(nvidia-|cuda-|triton=)' all.txt > cpu.txt \
    && uv pip install --no-deps --torch-backend cpu --requirements cpu.txt
COPY src src
COPY flows flows
RUN uv pip install --no-deps .

FROM builder AS cuda-packages
RUN --mount=type=cache,target=/root/.cache/uv \
    uv sync --locked --extra team --no-dev --no-install-project
COPY src src
COPY flows flows
RUN uv pip install --no-deps .

FROM python:3.11-slim-trixie AS runtime
# libexpat1 is for rasterio's GDAL. KubeRay starts Ray in a login shell, which resets PATH.
# Kubernetes leaves a volume's top folder to root, which git would distrust.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git libexpat1 openssh-client socat tini wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 --user-group culicast \
    && install --directory --owner culicast --group culicast /workspace \
    && echo 'PATH=/opt/culicast/bin:$PATH' > /etc/profile.d/culicast.sh \
    && git config --system safe.directory /workspace
# Without this file, Ray asks the clouds' metadata services where it runs.
RUN echo '{}' > /home/culicast/ray_bootstrap_config.yaml
COPY --chmod=755 docker/bin/ /usr/local/bin/
COPY --chmod=644 docker/mlflow-auth.ini /etc/mlflow-auth.ini
# Culicast sets these for itself, but the tools' own servers do not pass through it.
ENV DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR=false \
    MLFLOW_UV_AUTO_DETECT=false \
    MLFLOW_LOG_UV_FILES=false \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 \
    DVC_NO_ANALYTICS=1 \
    GX_ANALYTICS_ENABLED=false \
    HF_HUB_DISABLE_TELEMETRY=1 \
    ORT_DISABLE_TELEMETRY=1 \
    AWS_EC2_METADATA_DISABLED=true
ENV PATH=/opt/culicast/bin:$PATH HOME=/home/culicast PYTHONUNBUFFERED=1 RAY_AUTH_MODE=token \
    MLFLOW_AUTH_CONFIG_PATH=/etc/mlflow-auth.ini
WORKDIR /workspace
# Ray's processes leave orphans, which something must collect.
ENTRYPOINT ["tini", "--"]
CMD ["culicast", "--help"]

# PyTorch's wheels hold CUDA, so the host supplies only its driver. torch.compile needs a compiler.
FROM runtime AS cuda
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*
COPY --from=cuda-packages /opt/culicast /opt/culicast
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001

FROM runtime AS cpu
COPY --from=cpu-packages /opt/culicast /opt/culicast
USER 10001:10001
