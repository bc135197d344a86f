# Three replicas on one machine, for trying a cluster out. See docs/cluster.md.
name: bdk

services:
  agent:
    build:
      context: ${CONTEXT:?the folder that holds the agent and wheels/}
      dockerfile: ${CONTEXT}/Dockerfile
      args:
        AGENT: ${AGENT:?the name of the agent's folder}
    environment:
      BDK_STORE: postgresql://bdk@postgres/bdk
      PGPASSWORD: ${POSTGRES_PASSWORD:?a password for PostgreSQL}
      BDK_TEMPORAL: temporal:7233
      BDK_BEARER_TOKEN: ${BDK_BEARER_TOKEN:?the token that clients send}
      BDK_MODEL:
      OPENAI_BASE_URL:
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
    deploy:
      replicas: 3
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
      temporal: { condition: service_healthy }

  balancer:
    image: caddy:2
    configs:
      - { source: caddy, target: /etc/caddy/Caddyfile }
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [agent]

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: bdk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, bdk]
      interval: 2s
      retries: 30

  temporal:
    image: temporalio/temporal:1.7.0
    command: [server, start-dev, --headless, --ip, 0.0.0.0]
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace, default]
      interval: 2s
      retries: 30

configs:
  caddy:
    content: |
      :3000 {
        reverse_proxy {
          dynamic a agent 3000 {
            refresh 2s
          }
          lb_try_duration 10s
          flush_interval -1
        }
      }

volumes:
  postgres:
