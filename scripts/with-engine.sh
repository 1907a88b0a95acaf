#!/usr/bin/env bash
# Runs a command beside a Docker engine of its own, on a machine that can pull no image. The engine
# lives in a private network namespace, and its images are stand-ins made from local binaries under the
# official names. Needs root.
#
#   scripts/with-engine.sh go test ./internal/testenv
#   STAND_INS="mysql redis golang" scripts/with-engine.sh make up
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ${1:-} != --inside ]]; then
	scripts/install.sh engine compose mysql redis
	go mod download # there is no network inside
	exec unshare --net --mount scripts/with-engine.sh --inside "$@"
fi
shift
PATH=$PATH:/usr/sbin
ip link set lo up

installed=$(scripts/install.sh --dir)
work=$(mktemp -d)
export DOCKER_HOST=unix://$work/docker.sock DOCKER_CONFIG=$work/client TESTCONTAINERS_RYUK_DISABLED=true TEST_SERVERS=docker
mount -t tmpfs engine "$work" # gone with the namespace, whatever the engine leaves mounted
mkdir -p "$DOCKER_CONFIG/cli-plugins" && ln -s "$installed/compose/bin/docker-compose" "$DOCKER_CONFIG/cli-plugins"
dockerd --host "$DOCKER_HOST" --data-root "$work/data" --exec-root "$work/exec" --pidfile "$work/pid" \
	--shutdown-timeout 5 >"$work/log" 2>&1 &
engine=$!
trap 'kill $engine; wait $engine; umount --lazy "$work"; rmdir "$work"' EXIT
for ((tries = 0; ; tries++)); do
	docker info >/dev/null 2>&1 && break
	((tries < 120)) || { cat "$work/log" >&2 && exit 1; }
	sleep 0.5
done

# new_root PROGRAM... begins an image with the programs, their libraries and the usual shell tools.
new_root() {
	root=$(mktemp -d -p "$work")
	chmod 755 "$root"
	mkdir -p "$root"/{bin,etc,data} && mkdir -m 1777 "$root/tmp"
	echo root:x:0:0::/:/bin/sh >"$root/etc/passwd"
	local program path
	for program in sh bash cat awk grep getent mkdir "$@"; do
		path=$(realpath "$(command -v "$program")")
		ln -s "$path" "$root/bin/${program##*/}"
		{ echo "$path" && ldd "$path" | grep -o '/[^ ]*'; } | xargs cp --dereference --parents --target-directory "$root"
	done
}

# import NAME INSTRUCTION... makes the image.
import() {
	local name=$1
	shift
	tar -C "$root" -c . | docker import "${@/#/--change=}" - "$name" >/dev/null
	rm -rf "$root"
}

for name in ${STAND_INS:-mysql redis}; do
	case $name in
	mysql)
		new_root "$installed"/mysql/bin/{mysqld,mysql,mysqladmin}
		cp scripts/stand-ins/mysql.sh "$root/entrypoint"
		import mysql:8.4 'ENTRYPOINT ["/entrypoint"]'
		;;
	redis)
		new_root "$installed"/redis/bin/{redis-server,redis-cli}
		cp scripts/stand-ins/redis.sh "$root/entrypoint"
		import redis:8 'ENTRYPOINT ["/entrypoint"]' 'CMD ["redis-server"]' 'WORKDIR /data'
		;;
	golang)
		new_root
		cp -r --dereference "$(go env GOROOT)" "$root/go"
		ln -s /go/bin/go "$root/bin/go"
		cp --parents /etc/ssl/certs/ca-certificates.crt "$root"
		cp -r "$(go env GOMODCACHE)/cache/download" "$root/modules"
		import golang:1.26 'ENV HOME=/tmp GOPROXY=file:///modules'
		;;
	esac
done

"$@"
