# Untested: this file has never been run. It serves one project beside a PostgreSQL warehouse.
# In that project's cohortml.toml, set the source's location to /extract and the warehouse's url
# to postgresql://cohortml@warehouse/cohortml.
services:
  cohortml:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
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
