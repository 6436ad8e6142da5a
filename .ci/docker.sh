# Starts a Docker engine of its own, with a base image and wheels, so that the tests need no registry.
# Source it after `make install`. The engine stops when the shell exits.

docker_root=$(mktemp -d /tmp/paritylab-docker.XXXXXX)
export TEST_DOCKER_SOCKET=$docker_root/sock TEST_DOCKER_BASE=paritylab-base TEST_WHEELS=$docker_root/wheels
chmod 755 "$docker_root"

"${as_root[@]}" dockerd --bridge=none --iptables=false --ip-forward=false --ip-masq=false --group "$(id -gn)" \
  --data-root "$docker_root/data" --exec-root "$docker_root/exec" --pidfile "$docker_root/pid" \
  --host "unix://$TEST_DOCKER_SOCKET" >"$docker_root/log" 2>&1 &
engine=$!
trap '"${as_root[@]}" kill "$engine" 2>/dev/null && wait "$engine"; "${as_root[@]}" rm -rf "$docker_root" || true' EXIT

docker=(docker --host "unix://$TEST_DOCKER_SOCKET")
for _ in {1..60}; do
  "${docker[@]}" info >/dev/null 2>&1 || ! kill -0 "$engine" 2>/dev/null && break
  sleep 0.5
done
if "${docker[@]}" info >/dev/null 2>&1; then
  source /etc/os-release
  # A Python that is not Debian's goes where the official image has its own.
  prefix=$(realpath "$(.venv/bin/python -c 'import sys; print(sys.base_prefix)')")
  python=(--include=libexpat1,libffi8,libsqlite3-0,libssl3 --customize-hook="sync-in $prefix /usr/local"
    --customize-hook='chroot "$1" ldconfig')
  [[ $prefix != /usr ]] || python=(--include=python3,python3-venv)
  sources=$(ls /etc/apt/sources.list.d/debian.sources /etc/apt/sources.list 2>/dev/null | head -n 1 || true)
  "${as_root[@]}" mmdebstrap --quiet --variant=essential --include=libstdc++6 "${python[@]}" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' "$VERSION_CODENAME" - "$sources" |
    "${docker[@]}" import - "$TEST_DOCKER_BASE"
  .venv/bin/python -m pip download --quiet --no-deps --only-binary :all: \
    --requirement release/requirements.txt --dest "$TEST_WHEELS"
else
  export TEST_DOCKER_SKIP="the Docker engine cannot start on this machine: $(tail -n 1 "$docker_root/log")"
  echo "$TEST_DOCKER_SKIP" >&2
fi
