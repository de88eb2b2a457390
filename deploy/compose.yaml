# A cluster on one Docker host. Set REDIS_PASSWORD (letters and digits) and MUSTER_TOKEN, then:
#   docker compose -f deploy/compose.yaml up -d --scale worker=4
#   docker compose -f deploy/compose.yaml run --rm --user 1000 -v "$PWD:/data" cli status
name: muster

x-muster: &muster
  image: muster
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  depends_on:
    redis: {condition: service_healthy}
  environment: &environment
    MUSTER_BROKER: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD}@redis:6379/0
  volumes: ["home:/var/lib/muster"]

services:
  redis:
    image: redis:7-alpine
    # Nothing is saved, because the store can rebuild all that Redis holds.
    command: ["redis-server", "--save", "", "--requirepass", "${REDIS_PASSWORD:?set REDIS_PASSWORD}"]
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 2s

  scheduler:
    <<: *muster
    command: ["scheduler", "--http", "0.0.0.0:8765"]
    environment:
      <<: *environment
      MUSTER_TOKEN: ${MUSTER_TOKEN:?set MUSTER_TOKEN}
    ports: ["127.0.0.1:8765:8765"]

  worker:
    <<: *muster
    command: ["worker", "--concurrency", "1"]
    stop_grace_period: 2m

  gpu-worker:
    <<: *muster
    profiles: [gpu]
    image: muster:cuda
    build: {context: .., dockerfile: deploy/Dockerfile, target: cuda}
    stop_grace_period: 2m
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  cli:
    <<: *muster
    profiles: [cli]
    restart: "no"
    working_dir: /data
    command: ["status"]

volumes:
  home:
