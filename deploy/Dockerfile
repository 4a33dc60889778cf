# Untested: this image has never been built. From the checkout's root:
#   docker build -f deploy/Dockerfile -t cohortml .
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd cohortml \
    && install -d -o cohortml -g cohortml /project

WORKDIR /usr/src/cohortml
COPY pyproject.toml README.md deploy/constraints.txt ./
COPY cohortml cohortml
COPY flows flows
COPY sql sql
RUN pip install --no-cache-dir --constraint constraints.txt .

# A mounted project keeps its owner from the host, so run as that user: --user UID:GID.
# No account needs a home, since caches then go under the project's state folder.
ENV HOME=/nonexistent
USER cohortml
WORKDIR /project
ENTRYPOINT ["cohortml"]
CMD ["serve"]
