FROM rust:1.95-slim-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --workspace --bins

FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl \
 && rm -r /var/lib/apt/lists \
 && useradd --system --uid 10001 --user-group firewall \
 && install --directory --owner firewall --mode 700 /var/lib/odoo-firewall
COPY --from=build /source/target/release/odoo-firewall /source/target/release/odoo-firewall-mcp /usr/local/bin/
USER 10001
WORKDIR /var/lib/odoo-firewall
VOLUME /var/lib/odoo-firewall
ENV FIREWALL_LISTEN=0.0.0.0:8070 FIREWALL_ADMIN_LISTEN=0.0.0.0:8071
EXPOSE 8070 8071
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
  CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8071/readyz"]
ENTRYPOINT ["odoo-firewall"]
CMD ["serve"]
