# Build from the repository's root:
#   docker build -f docker/Dockerfile -t askspan .
#   docker build -f docker/Dockerfile -t askspan:cuda --target cuda .

FROM python:3.14-slim-trixie AS build-cpu
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY askspan askspan
RUN python -m venv /opt/askspan \
    && /opt/askspan/bin/pip install --no-cache-dir ".[cluster]"

# Each GPU package overwrites the files of its CPU counterpart, so uninstall those first. The libraries come as wheels:
# CUDA 13 for ONNX Runtime, and CUDA 12 for faiss-gpu, which has no build for ARM.
FROM build-cpu AS build-cuda
RUN /opt/askspan/bin/pip uninstall --yes onnxruntime faiss-cpu \
    && /opt/askspan/bin/pip install --no-cache-dir "onnxruntime-gpu[cuda,cudnn]>=1.32" \
        "faiss-gpu>=1.16; platform_machine == 'x86_64'" "faiss-cpu>=1.16; platform_machine != 'x86_64'"

FROM python:3.14-slim-trixie AS runtime
RUN useradd --uid 10001 --user-group --create-home --no-log-init askspan \
    && install -d -m 0700 -o askspan -g askspan /data/index /data/models
ENV PATH=/opt/askspan/bin:$PATH
ENV HF_HOME=/data/models/huggingface
ENV ASKSPAN_CACHE=/data/models/askspan
ENV ASKSPAN_INDEX=/data/index
ENV ASKSPAN_CREATE=1
ENV ASKSPAN_HOST=0.0.0.0
ENV ASKSPAN_PORT=8000
VOLUME ["/data/index", "/data/models"]
EXPOSE 8000
USER 10001
WORKDIR /home/askspan
# The first start downloads the models.
HEALTHCHECK --interval=15s --timeout=5s --start-period=10m \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['ASKSPAN_PORT'])); c.request('GET', '/health/ready'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["askspan"]
CMD ["serve"]

FROM runtime AS cuda
ENV ASKSPAN_DEVICE=cuda
COPY --from=build-cuda /opt/askspan /opt/askspan

FROM runtime AS cpu
COPY --from=build-cpu /opt/askspan /opt/askspan
