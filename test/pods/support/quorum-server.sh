#!/bin/sh
# Stands in for RustFS: it is ready only while most of its peers have the same secret and the same pools.
[ -z "$REFUSE" ] || { echo "[FATAL] $REFUSE, with key $RUSTFS_SECRET_KEY"; exit 1; }
trap exit TERM
mkdir -p /tmp/www/health && cd /tmp/www && echo up >health/index.html
echo "${RUSTFS_RPC_SECRET:-$RUSTFS_SECRET_KEY} $RUSTFS_VOLUMES" | md5sum >id
httpd -p 9000 -h /tmp/www
mkdir -p /tmp/console/health && echo console >/tmp/console/health/index.html
httpd -p 9001 -h /tmp/console
peers=$(for pool in $RUSTFS_VOLUMES; do
  echo "$pool" | sed -E 's|http://(.*)\{0\.\.\.([0-9]+)\}([^/]*)/.*|\1 \2 \3|' | {
    read -r set last domain
    for n in $(seq 0 "$last"); do echo "$set$n$domain"; done
  }
done)
while :; do
  all=0 alike=0
  for peer in $peers; do
    all=$((all + 1))
    # A static busybox resolves names only through its own nslookup.
    address=$(nslookup -type=a "${peer%:*}" | sed -n 's/^Address: //p')
    [ "$(timeout 1 wget -qO- "http://$address:9000/id" 2>/dev/null)" != "$(cat id)" ] || alike=$((alike + 1))
  done
  if [ $((alike * 2)) -gt $all ]; then echo yes >health/ready; else rm -f health/ready; fi
  sleep 1
done
