# In front of your own Odoo, named in .env:   docker compose up --detach
# With a demo Odoo, and no .env:              docker compose --profile demo up
name: odoo-firewall

x-locked-down: &locked-down
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  firewall:
    <<: *locked-down
    env_file: [{ path: .env, required: false }]
    environment:
      FIREWALL_UPSTREAM: ${FIREWALL_UPSTREAM:-http://odoo:8069}
      FIREWALL_DATABASE: ${FIREWALL_DATABASE:-demo}
      FIREWALL_LOGIN: ${FIREWALL_LOGIN:-admin}
      FIREWALL_ODOO_KEY_FILE: /run/secrets/odoo_key
      # The MCP frontend vouches for its callers' addresses, so that one's failed logins do not throttle the others.
      FIREWALL_TRUSTED_PROXIES: ${SUBNET:-10.207.70}.200${FIREWALL_TRUSTED_PROXIES:+,}${FIREWALL_TRUSTED_PROXIES:-}
    secrets: [odoo_key]
    volumes:
      - store:/var/lib/odoo-firewall
      # A folder, because a mounted file stays the old one when an editor replaces it.
      - ./deploy/policy:/etc/odoo-firewall:ro
    tmpfs: [/tmp]
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:8070:8070
      - 127.0.0.1:8071:8071
    networks: [default, behind]
    extra_hosts: ["host.docker.internal:host-gateway"]
    # Longer than Odoo may take over a write.
    stop_grace_period: 150s
    depends_on:
      odoo: { condition: service_healthy, required: false }

  mcp:
    <<: *locked-down
    entrypoint: [odoo-firewall-mcp]
    command: [--transport, http, --listen, "0.0.0.0:8008"]
    environment:
      ODOO_URL: http://firewall:8070
      ODOO_MCP_ALLOWED_HOSTS: ${ODOO_MCP_ALLOWED_HOSTS:-mcp}
      ODOO_MCP_TOOLSETS: ${ODOO_MCP_TOOLSETS:-universal,read}
      NO_PROXY: firewall
    networks:
      default:
        ipv4_address: ${SUBNET:-10.207.70}.200
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:8008:8008
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8008/healthz"]
    depends_on: [firewall]

  odoo:
    profiles: [demo]
    image: odoo:19.0
    command: [odoo, --database=demo, "--init=contacts,crm,sale_management,purchase,hr", --with-demo,
              --no-database-list, --proxy-mode]
    environment:
      HOST: postgres
      USER: odoo
      PASSWORD_FILE: /run/secrets/demo_password
    secrets: [demo_password]
    volumes: ["odoo:/var/lib/odoo"]
    networks: [behind]
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", --output, /dev/null, "http://127.0.0.1:8069/web/login"]
      interval: 10s
      start_period: 15m
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    profiles: [demo]
    image: postgres:17
    environment:
      POSTGRES_DB: postgres
      POSTGRES_USER: odoo
      POSTGRES_PASSWORD_FILE: /run/secrets/demo_password
    secrets: [demo_password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [behind]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=odoo]
      interval: 5s
      start_period: 1m

networks:
  default:
    ipam:
      config:
        - subnet: ${SUBNET:-10.207.70}.0/24
  behind:
    internal: true

secrets:
  odoo_key:
    file: ${ODOO_KEY_FILE:-./deploy/demo-password}
  demo_password:
    file: ./deploy/demo-password

volumes:
  store:
  odoo:
  postgres:
