# A team set-up to try on one machine. Set the three variables, in the environment or in .env, then `docker compose up`.
services:
  tacit:
    build: .
    ports: ["127.0.0.1:8080:8080"]
    environment:
      TACIT_ADMIN_KEY: ${TACIT_ADMIN_KEY:?choose the administrator's API key}
      TACIT_DATABASE_DSN: postgres://tacit@postgres/tacit
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
      MINIO_PASSWORD: ${MINIO_PASSWORD:?choose a password of 8 or more characters for MinIO}
    volumes:
      - ./deploy/compose.tacit.yaml:/etc/tacit/tacit.yaml:ro
      - tacit:/var/lib/tacit
    stop_grace_period: 35s
    depends_on:
      postgres: {condition: service_healthy}
      trino: {condition: service_healthy}
      minio: {condition: service_started}

  postgres:
    image: pgvector/pgvector:pg17
    environment:
      POSTGRES_USER: tacit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "tacit"]
      interval: 5s
      retries: 20

  trino:
    image: trinodb/trino:434

  minio:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    command: ["server", "/data"]
    environment:
      MINIO_ROOT_USER: tacit
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD}
      MINIO_UPDATE: "off"
    volumes: ["minio:/data"]

volumes:
  tacit:
  postgres:
  minio:
