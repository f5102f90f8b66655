FROM python:3.12-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src ./src
RUN python -m venv /opt/tacit && /opt/tacit/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.12-slim
RUN useradd --create-home --uid 10001 --home-dir /var/lib/tacit tacit
COPY --from=build /opt/tacit /opt/tacit
ENV PATH=/opt/tacit/bin:$PATH \
    TACIT_HOME=/var/lib/tacit/home \
    TACIT_CONFIG=/etc/tacit/tacit.yaml \
    TACIT_ADDRESS=0.0.0.0:8080 \
    TACIT_LOG_FORMAT=json
USER 10001
WORKDIR /var/lib/tacit
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/readyz', timeout=4)"]
ENTRYPOINT ["tacit"]
CMD ["serve"]
