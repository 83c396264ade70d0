# Stands in for apache/kafka: the same server, user id, volume and environment variables. See ../build.
ARG BASE=feedlog-local/java
FROM ${BASE}
COPY jars /opt/kafka/libs
COPY run /etc/kafka/docker/run
RUN mkdir -p /opt/kafka/config /var/lib/kafka/data && chown 1000:0 /opt/kafka/config /var/lib/kafka/data
USER 1000
VOLUME /var/lib/kafka/data
EXPOSE 9092
CMD ["/etc/kafka/docker/run"]
