# Build from a folder that holds the agent and bdk's wheels. See docs/cluster.md.
FROM python:3.12-slim
ARG AGENT
RUN test -n "$AGENT" || { echo "Pass --build-arg AGENT=FOLDER" >&2; exit 1; }

# Pull-request tools run git. tini reaps the processes that tools leave behind, which bdk as process 1 would not.
RUN apt-get update && apt-get install --yes --no-install-recommends git tini && rm -rf /var/lib/apt/lists/*

COPY wheels /wheels
RUN pip install --no-cache-dir --find-links /wheels /wheels/bdk_kit-*.whl uv

# The folder's name is the agent's slug, under which its state is kept.
COPY $AGENT /agents/$AGENT
WORKDIR /agents/$AGENT
RUN if [ -f pyproject.toml ]; then \
        uv pip install --system --no-cache --no-sources --find-links /wheels -r pyproject.toml; \
    fi \
    && chmod -R a+rX /agents \
    && useradd --uid 10001 --create-home agent \
    && install -d -o agent -m 700 /state

USER 10001
EXPOSE 3000
HEALTHCHECK --interval=5s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/v1/health')"]
ENTRYPOINT ["tini", "--", "bdk", "serve", "--mode", "single", "--host", "0.0.0.0", "--port", "3000", "--state-root", "/state"]
