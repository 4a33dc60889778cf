# Untested: this file has never been run. It serves one project beside a PostgreSQL warehouse.
# In that project's cohortml.toml, set the source's location to /extract and the warehouse's url
# to postgresql://cohortml@warehouse/cohortml. Then:
#   export COHORTML_OWNER=$(stat -c %u:%g "$COHORTML_PROJECT")
# The Prefect server listens inside the container only. Reach it there:
#   docker compose exec cohortml sh -c 'PREFECT_API_URL=http://127.0.0.1:4200/api \
#     PREFECT_HOME=state/prefect PREFECT_API_AUTH_STRING=$(cat state/prefect-login) \
#     prefect deployment run surveillance/scheduled --watch'
# For its pages, set `network_mode: host` on Linux and use localhost in the warehouse's url.
services:
  cohortml:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # The owner of the project on the host, who alone may enter its state folder.
    user: ${COHORTML_OWNER:?}
    init: true
    restart: unless-stopped
    environment:
      COHORTML_WAREHOUSE_PASSWORD: ${COHORTML_WAREHOUSE_PASSWORD:?}
    volumes:
      - ${COHORTML_PROJECT:?}:/project
      - ${COHORTML_EXTRACT:?}:/extract:ro
    depends_on:
      warehouse:
        condition: service_healthy

  warehouse:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: cohortml
      POSTGRES_PASSWORD: ${COHORTML_WAREHOUSE_PASSWORD:?}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - warehouse:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --username, cohortml]
      interval: 5s

volumes:
  warehouse:
