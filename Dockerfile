# Any Debian-like image with python3 (3.11 or newer), its venv module and CA certificates will do.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
# Downloads use plain HTTPS and the system's trust store, so a proxy's CA has one place to go.
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \
    PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_NO_CACHE_DIR=1 \
    HF_HUB_DISABLE_XET=1
WORKDIR /src

# Dependencies come before the source, so that a change to the code does not download them again.
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv /opt/agentmem/venv \
 && python3 -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb'))['project']; print(*p['dependencies'], *p['optional-dependencies']['postgres'], sep='\n')" > requirements.txt \
 && /opt/agentmem/venv/bin/pip install -r requirements.txt -c constraints.txt

COPY README.md LICENSE ./
COPY sidecar sidecar
RUN /opt/agentmem/venv/bin/pip install --no-deps . \
 && /opt/agentmem/venv/bin/pip uninstall --yes pip setuptools \
 && /opt/agentmem/venv/bin/python -P -m sidecar.models.fetch /opt/agentmem/model \
 && chmod -R a+rX /opt/agentmem/model

FROM ${BASE_IMAGE}
RUN groupadd --gid 10001 agentmem \
 && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home --no-log-init --shell /usr/sbin/nologin agentmem \
 && install -d -o 10001 -g 10001 -m 700 /data /backups
COPY --from=build /opt/agentmem /opt/agentmem

# Everything written at run time goes under /data, so the root file system can be read-only.
# /backups is for AGENTMEM_BACKUP_DIR: a new named volume mounted there takes the folder's owner.
ENV PATH=/opt/agentmem/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HOME=/data \
    HF_HOME=/data/huggingface \
    AGENTMEM_DB_PATH=/data/memory.db \
    AGENTMEM_EMBEDDING_MODEL=/opt/agentmem/model \
    AGENTMEM_HOST=0.0.0.0 \
    AGENTMEM_PORT=8422
# A number, because Kubernetes cannot verify runAsNonRoot from a name.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8422

# http.client, because urllib would send the probe to HTTP_PROXY.
HEALTHCHECK --interval=30s --timeout=5s --start-period=20s \
    CMD ["python3", "-I", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['AGENTMEM_PORT']), timeout=4); c.request('GET', '/ready'); sys.exit(c.getresponse().status != 200)"]
CMD ["agentmem", "serve"]
