#!/usr/bin/env bash
# Brings up docker-compose.yml with sample people, and prints what to try. The argument, if any, is the
# profile: sentinel or cluster.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
'') ;;
sentinel) export REDIS_URL=redis+sentinel://sentinel/personsvc ;;
cluster) export REDIS_URL=redis+cluster://cluster-node ;;
*) echo "PROFILE must be sentinel or cluster, not $1" >&2 && exit 2 ;;
esac
export COMPOSE_PROFILES=${1:-}
docker compose up --detach --wait

sql() { docker compose exec -T mysql sh -c 'MYSQL_PWD=$MYSQL_PASSWORD mysql -N -h127.0.0.1 -uperson person -e "$0"' "$1"; }
[[ $(sql 'SELECT EXISTS (SELECT * FROM person)') == 1 ]] || docker compose exec -T person-1 /personsvc seed 10000

one=http://$(docker compose port person-1 8080)
two=http://$(docker compose port person-2 8080)
cat <<TEXT

Two instances are up, at $one and $two. Write on one and read on the other:

  . ./.env
  curl -X PATCH -H "Authorization: Bearer \$TOKEN" -H 'Content-Type: application/json' -d '{"age":31}' $one/person/1
  curl -i -H "Authorization: Bearer \$TOKEN" $two/person/1

The dashboard is at $one/ and Swagger at $one/swagger/index.html; both ask for the TOKEN in .env.
"make down" stops everything and deletes the data.
TEXT
