#!/bin/bash
# Does as much of the official Redis image's entry point as the tests and docker-compose.yml use.
[[ $1 == -* ]] && set -- redis-server "$@"
[[ $1 == redis-server ]] && set -- "$@" --protected-mode no # the official build has it off
exec "$@"
