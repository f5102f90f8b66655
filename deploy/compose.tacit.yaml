# The config that compose.yaml mounts.
auth:
  api_keys:
    keys:
      - name: admin
        key: ${TACIT_ADMIN_KEY}
        roles: [admin]

personas:
  admin:
    roles: [admin]
    tools: {allow: ["*"]}
    connections: {allow: ["*"]}
  analyst:
    roles: [analyst]
    tools: {allow: ["*"], deny: [apply_knowledge]}
    connections: {allow: ["*"]}

toolkits:
  trino:
    enabled: true
    instances:
      warehouse:
        host: ${TRINO_HOST:-trino}
        port: ${TRINO_PORT:-8080}
        user: tacit
        catalog: tpch
        schema: tiny
        crawl:
          include: ["tpch.tiny.*", "memory.*.*"]
  s3:
    enabled: true
    instances:
      lake:
        endpoint: ${MINIO_URL:-http://minio:9000}
        use_path_style: true
        access_key_id: ${MINIO_USER:-tacit}
        secret_access_key: ${MINIO_PASSWORD}
