FROM python:3.13-slim AS build
COPY . /source
ENV PIP_CONSTRAINT=/source/constraints.txt PIP_BUILD_CONSTRAINT=/source/constraints.txt
RUN python -m venv /opt/predinf && /opt/predinf/bin/pip install --no-cache-dir "/source[nats]"

FROM python:3.13-slim
COPY --from=build /opt/predinf /opt/predinf
RUN useradd --uid 10001 --no-create-home predinf \
    && install -d -o predinf -m 700 /var/lib/predinf /var/cache/predinf
# numba keys its cache by processor. Compiling for the generic one makes the cache valid on
# whichever machine runs the image.
ENV PATH=/opt/predinf/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/predinf \
    NUMBA_CPU_NAME=generic \
    PREDINF_STATE=/var/lib/predinf \
    PREDINF_HTTP=0.0.0.0:9464
USER 10001
RUN python -c "from predinf_service.engine import warm_up; warm_up()" \
    && python -c "import random; from predinf_stream import Stream; s = Stream(); s.extend(random.choices('abc', k=3000)); s.hierarchy()"
VOLUME /var/lib/predinf
EXPOSE 9464
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PREDINF_HTTP'].rpartition(':')[2])); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["predinf"]
CMD ["serve"]
