# From the repository's root:  docker build -f deploy/Dockerfile -t cfstream .
ARG PYTHON=3.11

FROM python:${PYTHON}-slim AS build
ARG EXTRAS=avro
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY cfstream cfstream
RUN python -m venv /opt/cfstream && /opt/cfstream/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:${PYTHON}-slim
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin cfstream \
    && install -d -o cfstream -g cfstream /var/lib/cfstream
COPY --from=build /opt/cfstream /opt/cfstream
ENV PATH=/opt/cfstream/bin:$PATH
# By number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /var/lib/cfstream
VOLUME /var/lib/cfstream
EXPOSE 9817
ENTRYPOINT ["cfstream"]
CMD ["run", "--config", "/etc/cfstream/cfstream.toml"]
