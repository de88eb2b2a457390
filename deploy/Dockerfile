# From the repository's root:
#   docker build -f deploy/Dockerfile -t muster .
#   docker build -f deploy/Dockerfile -t muster:cuda --target cuda .
FROM python:3.11-slim AS base
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home muster \
    && install -d -o muster -g muster -m 700 /var/lib/muster
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/src/constraints.txt MUSTER_HOME=/var/lib/muster
WORKDIR /src
COPY constraints.txt ./
ENTRYPOINT ["muster"]

# On Linux, torch's default build brings the CUDA libraries; the host supplies the driver.
FROM base AS cuda
# Triton comes with it, and compiles its own launcher in C.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
RUN pip install torch
COPY . .
RUN pip install . && python deploy/compile_kernels.py
# GKE mounts the driver here, and leaves it to the image to look.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 PATH=$PATH:/usr/local/nvidia/bin
USER 1000
CMD ["worker", "--queue", "gpu"]

FROM base AS cpu
# Set this to PyTorch's index of CPU builds, for an image without the CUDA libraries.
ARG TORCH_INDEX=
RUN pip install --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY . .
RUN pip install . && python deploy/compile_kernels.py
USER 1000
CMD ["worker"]
