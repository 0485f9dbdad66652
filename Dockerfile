FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY migrations migrations
COPY app app
RUN python -m venv /opt/tastegraph \
    && /opt/tastegraph/bin/pip install --no-cache-dir --only-binary :all: --constraint constraints.txt '.[postgres]'

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home tastegraph && install -d -o tastegraph /data
COPY --from=build /opt/tastegraph /opt/tastegraph
ENV PATH=/opt/tastegraph/bin:$PATH \
    NUMBA_CACHE_DIR=/home/tastegraph/numba \
    PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
# Compile the serving kernels now, so that a container on the same kind of processor starts without doing so.
RUN python -c "from tastegraph.serving.service import warm_serving_kernels; warm_serving_kernels()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=120s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health/ready', timeout=5)"]
ENTRYPOINT ["tastegraph"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
