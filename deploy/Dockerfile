# From the repository's root:
#   docker build -f deploy/Dockerfile -t resnet .
# For GPUs add --build-arg PLUGIN='jax[cuda13]', and for TPUs --build-arg PLUGIN=libtpu.
FROM debian:12 AS builder
WORKDIR /resnet
COPY . .
RUN cp "$(scripts/package)" /resnet.deb

FROM debian:12-slim
ARG PLUGIN
COPY --from=builder /resnet.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/resnet.deb ${PLUGIN:+python3-pip} && \
    if [ -n "$PLUGIN" ]; then pip install --no-cache-dir --target /opt/plugins "$PLUGIN"; fi && \
    rm -rf /var/lib/apt/lists/* /tmp/resnet.deb
# Vertex AI mounts the NVIDIA driver in /usr/local/nvidia.
ENV PYTHONPATH=/opt/plugins LD_LIBRARY_PATH=/usr/local/nvidia/lib64
ENTRYPOINT ["resnet"]
