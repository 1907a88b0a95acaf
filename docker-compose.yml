# Two instances on MySQL and Redis, to try things on. Start it with "make up", which builds the image
# and writes the secrets into .env. Only the instances are published, and only on loopback.
name: personsvc

x-personsvc: &personsvc
  image: personsvc
  pull_policy: never
  read_only: true
  cap_drop: [ALL]

x-instance: &instance
  <<: *personsvc
  environment:
    PERSONSVC_DATABASE: mysql://person:${MYSQL_PASSWORD:?run make up}@mysql/person
    PERSONSVC_REDIS: ${REDIS_URL:-redis://redis}
    PERSONSVC_TOKEN: ${TOKEN:?run make up}
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
    sentinel: {condition: service_healthy, required: false}
    cluster-create: {condition: service_completed_successfully, required: false}

x-redis: &redis
  image: ${REDIS_IMAGE:-redis:8}
  healthcheck: {test: [CMD, redis-cli, ping], interval: 2s, retries: 30}

services:
  person-1:
    <<: *instance
    ports: ["127.0.0.1:${PORT_1:-8080}:8080"]

  person-2:
    <<: *instance
    ports: ["127.0.0.1:${PORT_2:-8081}:8080"]

  # The instances' account may not create tables, so the database's owner does that first.
  migrate:
    <<: *personsvc
    command: [migrate]
    environment:
      PERSONSVC_DATABASE: mysql://owner:${MYSQL_PASSWORD:?run make up}@mysql/person
    healthcheck: {disable: true}
    depends_on:
      mysql: {condition: service_healthy}

  # MySQL's defaults include the binary log in row format.
  mysql:
    image: ${MYSQL_IMAGE:-mysql:8.4}
    environment:
      MYSQL_DATABASE: person
      MYSQL_USER: owner
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?run make up}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    configs: [{source: account, target: /docker-entrypoint-initdb.d/account.sql}]
    volumes: [mysql:/var/lib/mysql]
    # Over TCP, because the image first runs a temporary server that has only a socket.
    healthcheck: {test: [CMD, mysqladmin, ping, -h127.0.0.1], interval: 2s, retries: 90}

  redis:
    <<: *redis
    command: [--save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]

  # Sentinel: "redis" is the first primary, with two replicas and three sentinels.
  replica:
    <<: *redis
    profiles: [sentinel]
    scale: 2
    command: [--save, "", --replicaof, redis, "6379"]
    depends_on: [redis]

  sentinel:
    <<: *redis
    profiles: [sentinel]
    scale: 3
    # By address, because a stopped container's name no longer resolves, and that stalls a sentinel.
    command:
      - sh
      - -ec
      - |
        cat >sentinel.conf <<END
        protected-mode no
        sentinel monitor personsvc $$(getent ahostsv4 redis | awk '{print $$1; exit}') 6379 2
        sentinel down-after-milliseconds personsvc 2000
        sentinel failover-timeout personsvc 10000
        END
        exec redis-server sentinel.conf --sentinel
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 26379 info sentinel | grep -q slaves=2,sentinels=3"]
      interval: 2s
      retries: 30
    depends_on:
      replica: {condition: service_healthy}

  # Cluster: three primaries and three replicas.
  cluster-node:
    <<: *redis
    profiles: [cluster]
    scale: 6
    command: [--save, "", --cluster-enabled, "yes", --cluster-node-timeout, "2000"]

  cluster-create:
    image: ${REDIS_IMAGE:-redis:8}
    profiles: [cluster]
    command:
      - sh
      - -ec
      - |
        redis-cli -h cluster-node cluster info | grep -q cluster_known_nodes:6 ||
          redis-cli --cluster create $$(getent ahostsv4 cluster-node | awk '/STREAM/ {print $$1 ":6379"}') \
            --cluster-replicas 1 --cluster-yes
    depends_on:
      cluster-node: {condition: service_healthy}

configs:
  # All that serving needs. Outside a trial like this, give it another password than the owner's.
  account:
    content: |
      CREATE USER person IDENTIFIED BY '${MYSQL_PASSWORD:?run make up}';
      GRANT SELECT, INSERT, UPDATE, DELETE ON person.* TO person;
      GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO person;

volumes:
  mysql:
