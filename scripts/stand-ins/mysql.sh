#!/bin/bash
# Does as much of the official MySQL image's entry point as the tests and docker-compose.yml use.
set -eu
server=(mysqld --no-defaults --user=root --datadir=/var/lib/mysql)
: >/tmp/init.sql
if [[ ! -d /var/lib/mysql/mysql ]]; then
	mkdir -p /var/lib/mysql
	"${server[@]}" --initialize-insecure
	{
		echo "CREATE DATABASE $MYSQL_DATABASE;"
		if [[ ${MYSQL_ALLOW_EMPTY_PASSWORD:-} ]]; then
			echo "CREATE USER root@'%'; GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;"
		else
			echo "CREATE USER $MYSQL_USER IDENTIFIED BY '$MYSQL_PASSWORD'; GRANT ALL ON $MYSQL_DATABASE.* TO $MYSQL_USER;"
		fi
		shopt -s nullglob
		cat /dev/null /docker-entrypoint-initdb.d/*.sql
	} >/tmp/init.sql
fi
exec "${server[@]}" --init-file=/tmp/init.sql --skip-name-resolve "$@"
