#!/bin/sh
# Installs the servers and clients that the scenarios run, and starts none of them.
set -eu

if [ "$(id -u)" != 0 ]; then
    echo "error: staging incidents needs root" >&2
    exit 1
fi

# Debian starts a server as it installs it, unless this program exits with 101.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
    trap 'rm -f $policy' EXIT
    trap 'exit 1' HUP INT TERM
    printf '#!/bin/sh\nexit 101\n' >$policy
    chmod +x $policy
fi

# Installing chrony would remove the machine's own time service, so it is only unpacked.
target="$(dirname "$0")/../../target"
if [ ! -e "$target/chrony" ]; then
    mkdir -p "$target"
    (cd "$target" && apt-get update -qq && apt-get download -qq chrony && dpkg -x chrony_*.deb chrony)
fi

"$(dirname "$0")/../ensure-packages.sh" \
    mariadb-server python3-psycopg gcc \
    ffmpeg gstreamer1.0-tools gstreamer1.0-plugins-good iperf3 \
    iproute2 util-linux procps nftables ethtool tcpdump zstd \
    nginx-light haproxy dnsmasq-base unbound postgresql redis-server openssh-server microsocks websocketd \
    python3-aiosmtpd python3-websockets curl openssl traceroute iputils-arping iputils-ping \
    python3-grpcio python3-venv ngtcp2-client ngtcp2-server chromium

# Debian has no aioquic, and its later versions no longer use QPACK's dynamic table.
environment="$(dirname "$0")/../../target/aioquic"
/usr/bin/python3 -m venv "$environment"
"$environment/bin/pip" install --quiet aioquic==1.2.0

# Debian has no MySQL, and no PostgreSQL that starts with TLS. Without these, their scenarios are left out.
if command -v micromamba >/dev/null && [ ! -e /opt/wirelab-databases ]; then
    micromamba create -y -p /opt/wirelab-databases -c conda-forge mysql-server mysql-client mysql-libs 'postgresql>=18'
fi
