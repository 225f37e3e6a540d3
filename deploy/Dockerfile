# From the repository's root:
#   docker build -f deploy/Dockerfile -t subtone .
#   docker build -f deploy/Dockerfile -t subtone-train --build-arg EXTRAS=train .
FROM python:3.11-slim AS build
ARG EXTRAS=index,registry
# pycld2 has no wheel for Arm.
RUN apt-get update && apt-get install -y --no-install-recommends g++
RUN python -m venv /opt/subtone
COPY . /source
RUN /opt/subtone/bin/pip install --no-cache-dir -c /source/constraints.txt "/source[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --uid 10001 --home-dir /data --create-home subtone
COPY --from=build /opt/subtone /opt/subtone
ENV PATH=/opt/subtone/bin:$PATH SUBTONE_HOME=/data SUBTONE_METRICS_HOST=0.0.0.0 SUBTONE_METRICS_PORT=9464
USER 10001
WORKDIR /data
EXPOSE 8000 9464
ENTRYPOINT ["subtone"]
CMD ["worker"]
