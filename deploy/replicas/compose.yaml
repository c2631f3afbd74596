# Two servers on one PostgreSQL database, behind Caddy for TLS and load balancing. See docs/deploy.md.
name: agentmem-replicas

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Every request is a log line, and Docker's default driver never rotates.
  logging: {driver: local}

x-replica: &replica
  <<: *confined
  build: ../..
  environment:
    AGENTMEM_DATABASE_URL_FILE: /run/secrets/database_url
    AGENTMEM_PUBLIC_URL: https://${DOMAIN}
  secrets: [database_url]
  networks: [default, database]
  depends_on:
    postgres: {condition: service_healthy}

services:
  # Named, not scaled, so that each can be probed, scraped and replaced by itself.
  agentmem-1: *replica
  agentmem-2: *replica

  caddy:
    <<: *confined
    image: caddy:2.11
    cap_add: [NET_BIND_SERVICE]
    environment:
      DOMAIN: ${DOMAIN:?set DOMAIN to the name that clients will use}
    ports: ["80:80", "443:443", "443:443/udp"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      # Certificates. Without this, every new container would ask for them again.
      - caddy:/data

  postgres:
    image: postgres:15
    restart: unless-stopped
    security_opt: ["no-new-privileges:true"]
    logging: {driver: local}
    shm_size: 256m
    environment:
      POSTGRES_USER: agentmem
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password]
    networks: [database]
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because during the first start a temporary server answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=agentmem]
      interval: 5s
      start_period: 60s

networks:
  database:
    internal: true

secrets:
  postgres_password:
    file: secrets/postgres_password
  database_url:
    file: secrets/database_url

volumes:
  caddy:
  postgres:
