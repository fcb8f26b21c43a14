# shellcheck shell=bash
# The database server and object store for the cluster's tests. .ci/run sources this.
cluster_mysql=9.6.0 cluster_seaweedfs=4.18
cluster_servers="${tools:?}/cluster-$cluster_mysql-$cluster_seaweedfs"
if [[ ! -f $cluster_servers/installed ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed, to install MySQL and SeaweedFS from conda-forge" >&2
    exit 2
  fi
  rm -rf "$cluster_servers"
  micromamba create -y -q -p "$cluster_servers" -c conda-forge "mysql-server=$cluster_mysql" "seaweedfs=$cluster_seaweedfs"
  touch "$cluster_servers/installed"
fi
# The rest of that directory would hide the system's own programs, such as openssl.
mkdir -p "$tools/bin"
ln -sf "$cluster_servers/bin/mysqld" "$cluster_servers/bin/weed" "$tools/bin/"
