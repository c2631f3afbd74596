# Named, so that the volume does not depend on what the clone's folder is called.
name: agentmem

services:
  agentmem:
    build: .
    image: agentmem
    # The image exists only where it was built: never look for that name in a registry.
    pull_policy: build
    restart: unless-stopped
    ports:
      # Keys travel in clear text over HTTP. To serve other machines, use deploy/tls instead.
      - "127.0.0.1:8422:8422"
    environment:
      # Daily, keeping seven. Copy them off this machine too.
      AGENTMEM_BACKUP_DIR: /backups
    volumes:
      - data:/data
      - backups:/backups
    # Every request is a log line, and Docker's default driver never rotates.
    logging:
      driver: local
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  data:
  backups:
