# From the job's own project: docker build --build-arg JOB=word_count --tag word-count:1 .
FROM rust:1.100-bookworm AS build
# For the features rocksdb and kafka.
RUN apt-get update && apt-get install -y --no-install-recommends libclang-dev
ARG JOB
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin "$JOB" && cp "target/release/$JOB" /job

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libssl3 && rm -rf /var/lib/apt/lists/*
COPY --from=build /job /usr/local/bin/job
USER 10001
ENV STREAM_JOB_STATUS_LISTEN=0.0.0.0:8081
EXPOSE 8081
# In this form no shell stands between the job and SIGTERM.
ENTRYPOINT ["/usr/local/bin/job"]
