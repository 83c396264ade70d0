# Stands in for scylladb/scylla: Apache Cassandra behind that image's arguments, port and volume. See ../build.
ARG BASE=feedlog-local/java
FROM ${BASE}
COPY jars /opt/cassandra/lib
COPY cassandra.yaml cassandra.options logback.xml run /opt/cassandra/
RUN mkdir -p /var/lib/scylla && chown 999:999 /var/lib/scylla
USER 999:999
VOLUME /var/lib/scylla
EXPOSE 9042
ENTRYPOINT ["/opt/cassandra/run"]
