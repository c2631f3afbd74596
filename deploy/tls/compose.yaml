# One server on SQLite, behind Caddy for TLS. See docs/deploy.md.

# The same name as the top-level compose.yaml, so that moving from there keeps the data.
name: agentmem

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Every request is a log line, and Docker's default driver never rotates.
  logging: {driver: local}

services:
  # No published port: the only way in is through Caddy.
  agentmem:
    <<: *confined
    build: ../..
    image: agentmem
    pull_policy: build
    environment:
      AGENTMEM_BACKUP_DIR: /backups
      AGENTMEM_PUBLIC_URL: https://${DOMAIN}
    volumes:
      - data:/data
      - backups:/backups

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

volumes:
  data:
  backups:
  caddy:
