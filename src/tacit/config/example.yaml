# Tacit's config. Every key is optional; docs/configuration.md lists them all.
# ${VAR} and ${VAR:-fallback} are read from the environment. Check the result with `tacit doctor --config FILE`.

server:
  name: tacit
  address: 127.0.0.1:8080          # any other host needs auth
  # public_url: https://tacit.example.com

# A folder of CSV and Parquet files, relative to this file.
# data: ./data
# embedded:                        # for a CSV file that leaves these in doubt
#   date_order: day_first          # or month_first
#   decimal_mark: point            # or comma

# Without a database, state is SQLite in the home folder. Replicas need Postgres with pgvector.
# database:
#   dsn: ${TACIT_DATABASE_DSN}

# Encrypts stored secrets and signs portal sessions. Give every replica the same one.
# secrets:
#   key: ${TACIT_SECRET_KEY}

# toolkits:
#   trino:
#     enabled: true
#     instances:
#       warehouse:
#         host: trino.example.com
#         ssl: true
#         user: tacit
#         password: ${TRINO_PASSWORD}
#   s3:
#     enabled: true
#     instances:
#       lake:
#         region: eu-west-1
#         access_key_id: ${LAKE_ACCESS_KEY_ID}
#         secret_access_key: ${LAKE_SECRET_ACCESS_KEY}
#   datahub:
#     enabled: true
#     instances:
#       datahub:
#         url: https://datahub.example.com/api/gms
#         token: ${DATAHUB_TOKEN}

# With no auth, Tacit serves one local administrator. For a team, switch on keys, OIDC or both.
# Create keys with `tacit keys create NAME --role analyst`.
# auth:
#   api_keys:
#     enabled: true
#   oidc:
#     enabled: true
#     issuer: https://login.example.com
#     client_id: tacit
#     audience: tacit

# What each role may do once auth is on. Whatever is not allowed is refused.
personas:
  admin:                           # this name also opens the admin API
    roles: [admin]
    tools: {allow: ["*"]}
    connections: {allow: ["*"]}
  steward:                         # reviews what others teach
    roles: [steward]
    tools: {allow: ["*"]}
    connections: {allow: ["*"]}
  analyst:
    roles: [analyst]
    tools: {allow: ["*"], deny: [apply_knowledge, trino_execute]}
    connections: {allow: ["*"]}
    # schemas: {deny: ["*.payroll"]}
